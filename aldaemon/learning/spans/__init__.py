"""Spans: tokenising, converting between spans and tags, and decoding."""
