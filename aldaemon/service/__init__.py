"""The daemon. `serving.py` starts it, and `daemon.py` is its main loop."""
