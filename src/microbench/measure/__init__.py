"""The passes that measure a runtime on a device, and the search for its smallest arena."""
