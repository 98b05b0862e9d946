"""Artifacts: the immutable files that the daemon and its workers exchange."""
