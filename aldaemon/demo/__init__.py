"""The real daemon, workers and Redis, with a script in the annotator's place."""
