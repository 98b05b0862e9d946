"""Spans: tokens, tags, token features, decoding and mention metrics."""
