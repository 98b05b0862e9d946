"""Validated settings."""

from aldaemon.config.loading import load_settings, merged, parse_assignments, validated
from aldaemon.config.settings import Recipe, Settings

__all__ = ["Recipe", "Settings", "load_settings", "merged", "parse_assignments", "validated"]
