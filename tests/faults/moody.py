"""A classifier that misbehaves as the file named by its `mood` says."""

import ctypes
import sys
import time
from pathlib import Path

from sklearn.naive_bayes import MultinomialNB

from aldaemon.service.jobs.worker_monitor import SILENCE_SECONDS


class Moody(MultinomialNB):
    def __init__(self, mood=""):
        super().__init__()
        self.mood = mood

    def fit(self, rows, codes, sample_weight=None):
        path = Path(self.mood)
        mood = path.read_text() if path.exists() else ""
        if mood == "fail":
            raise RuntimeError("the licence server is away")
        if mood:
            path.unlink()
        if mood == "hang":
            time.sleep(3600)
        if mood == "hold the lock":
            ctypes.PyDLL(None).sleep(3600)
        if mood == "compute":
            sys.setswitchinterval(60)  # no other thread runs, as under some compiled code
            end = time.monotonic() + 2 * SILENCE_SECONDS
            while time.monotonic() < end:
                pass
            sys.setswitchinterval(0.005)
        return super().fit(rows, codes, sample_weight)
