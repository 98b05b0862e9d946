"""The optional HTTP server."""
