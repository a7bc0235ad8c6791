"""Streaming k-means over files as they arrive."""
