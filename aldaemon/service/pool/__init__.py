"""Importing items, and setting the confidence set and the audit sample aside."""
