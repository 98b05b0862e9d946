"""Turns records into items and annotations."""
