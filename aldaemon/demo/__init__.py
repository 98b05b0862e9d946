"""The demo: the real daemon, workers and Redis, with a scripted annotator."""
