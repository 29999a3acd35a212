"""Rewrites that leave every output as it was, on any correct runtime."""
