import os
import time

# Generous, since no test asserts a time. It only ends a test that would otherwise hang.
PATIENCE_SECONDS = float(os.environ.get("TEST_PATIENCE_SECONDS", 120))


def wait_for(condition, what="a condition", seconds=PATIENCE_SECONDS):
    """Poll until `condition()` is true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result
