"""The search for the best rewrite of a model, and the proof that it gives the same outputs."""
