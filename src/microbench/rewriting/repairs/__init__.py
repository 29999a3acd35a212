"""Exact rewrites that make a runtime accept a model. They are tried only if it does not."""
