"""A classifier that fails, hangs or computes at length, as the file named by `behaviour` says."""

import ctypes
import sys
import time
from pathlib import Path

from sklearn.naive_bayes import MultinomialNB

from aldaemon.service.jobs.worker_monitor import SILENCE_SECONDS


class Misbehaving(MultinomialNB):
    def __init__(self, behaviour=""):
        super().__init__()
        self.behaviour = behaviour

    def fit(self, rows, codes, sample_weight=None):
        path = Path(self.behaviour)
        behaviour = path.read_text() if path.exists() else ""
        if behaviour == "fail":
            raise RuntimeError("the licence server is away")
        if behaviour:
            path.unlink()
        if behaviour == "hang":
            time.sleep(3600)
        if behaviour == "hold the lock":
            ctypes.PyDLL(None).sleep(3600)
        if behaviour == "compute":
            sys.setswitchinterval(60)  # no other thread runs, as under some compiled code
            end = time.monotonic() + 2 * SILENCE_SECONDS
            while time.monotonic() < end:
                pass
            sys.setswitchinterval(0.005)
        return super().fit(rows, codes, sample_weight)
