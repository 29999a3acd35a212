"""Runtimes that the user builds: finding, inspecting, registering and fitting their libraries."""
