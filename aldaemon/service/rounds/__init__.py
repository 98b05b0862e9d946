"""Scheduling, planning and committing rounds, and delivering their events."""
