"""A real package, so that no installed one named `tests` (small-text ships one) hides it."""
