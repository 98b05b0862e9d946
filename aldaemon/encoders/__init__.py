"""Sentence embeddings: finding a model's files, running it, and keeping what it gave."""
