"""A module for each family of operators. Each lists its cases in CASES."""
