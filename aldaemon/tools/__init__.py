"""Annotation tools: their exports and their live projects. Each tool has a folder."""
