"""Where activations lie in the arena, and how to need fewer bytes of them at once."""
