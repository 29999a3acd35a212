"""Rewrites of a .tflite file, and its memory planner. Nothing here needs a device."""
