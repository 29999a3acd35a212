"""What any program needs: files, text, processes, the cache, settings and the log."""
