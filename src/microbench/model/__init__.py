"""Models: reading, converting and building them, and what follows from their graphs."""
