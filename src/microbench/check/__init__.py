"""Whether a runtime computes the model: its inputs, the reference, and each operator judged."""
