"""Choosing the items to label next."""
