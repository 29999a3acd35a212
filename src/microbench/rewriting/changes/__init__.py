"""Rewrites that can change an output or its type. Each needs its name in --allow."""
