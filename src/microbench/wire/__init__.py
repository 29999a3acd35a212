"""The serial protocol: frames, requests and replies, and a session with one image."""
