"""Features, models, selection and stopping, with no I/O and no clock. Start at `round.py`."""
