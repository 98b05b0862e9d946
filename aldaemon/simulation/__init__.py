"""Replaying a labelled corpus through the round code, without Redis."""
