"""Atomic writes, locks, logs and messages to systemd."""
