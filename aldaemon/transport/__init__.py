"""Redis: connecting to it, checking it, and the keys and messages that go through it."""
