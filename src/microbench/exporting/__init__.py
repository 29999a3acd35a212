"""Sources for a user's own project: the harness from `export`, and the model from `scaffold`."""
