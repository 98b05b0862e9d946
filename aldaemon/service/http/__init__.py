"""The optional HTTP listener."""
