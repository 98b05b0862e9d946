"""Projects whose ledger is written directly, so that a view is tested without a daemon."""

import time
from contextlib import contextmanager

import msgspec

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.config.template import commented_config
from aldaemon.learning.round_types import Evidence
from aldaemon.learning.stopping.rule import decide
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.labels import Answer
from aldaemon.records import Item, Offer, Rejection
from aldaemon.service import state
from aldaemon.service.settings import record_settings
from aldaemon.system.locking import try_lock
from aldaemon.system.runtime_status import RuntimeStatus, WorkerState
from tests.support.desk import set_state

HOSTILE = '<script>alert(1)</script>"><img src=x>{{7*7}}[red]\x1b[2J\u202e'


class Made:
    def __init__(self, folder, pool=100, confidence_set=200, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.project, self.folder = Project(folder), folder
        self.project.make_folders()
        values = {"name": "tickets", "task": "single-label", "pool": "pool.jsonl"}
        values |= {"features": {"kind": "words"}, **settings}
        self.project.config.write_text(commented_config(values), encoding="utf-8")
        self.ledger = ledger = Ledger(self.project.ledger, writable=True)
        ledger._db.execute("PRAGMA synchronous = OFF")
        self.settings = Settings(**values)
        record_settings(self.settings, None, ledger)
        items = [Item(str(n), f"text {n}") for n in range(pool + confidence_set)]
        with ledger.transaction():
            ledger.items.add(items, in_pool=True)
            ledger.items.reserve(range(pool, pool + confidence_set), "confidence")

    def answer(self, answers):
        """Each is (row, annotator, label), where the label may be "skip" or "retract"."""
        stored = self.ledger.items.at_rows([row for row, _, _ in answers])
        records = [
            Answer(item.number, row, 1, who, said, None, None)
            if said in ("skip", "retract")
            else Answer(item.number, row, 1, who, "label", msgspec.json.encode(said).decode(), None)
            for item, (row, who, said) in zip(stored, answers, strict=True)
        ]
        with self.ledger.transaction():
            self.ledger.labels.record(records, "stream", time.time(), task_for(self.settings).vote)
        return self

    def send(self, rows):
        batch = [(one, Offer(one.item, 1), 1) for one in self.ledger.items.at_rows(rows)]
        with self.ledger.transaction():
            self.ledger.outstanding.send(batch, time.time() - 3 * 3600)
        return self

    def rounds(self, confidences, **evidence):
        for confidence in confidences:
            with self.ledger.transaction():
                state.record_round(self.ledger, 0, seeding=False, classes=None)
                number = self.ledger.progress.state().round
                curve, size = self.ledger.progress.curve(), 10 * number
                point = curve.point(number, size, size, Evidence(confidence, **evidence))
                self.ledger.progress.add_point(point, b"", number)
        verdict = decide(self.ledger.progress.points(), self.settings.stopping)
        self.change(falls=verdict.falls, peak_round=verdict.peak_round)
        return self

    def restart(self, cause):
        with self.ledger.transaction():
            state.restart_curve(self.ledger, cause)
        return self

    def change(self, **fields):
        set_state(self.ledger, **fields)
        return self

    def stop(self, reason):
        with self.ledger.transaction():
            state.stop(self.ledger, self.project, reason, self.ledger.progress.points())
        return self

    def reject(self, source, line, cause):
        with self.ledger.transaction():
            self.ledger.rejections.add(source, Rejection(line, cause), time.time())
        return self

    @contextmanager
    def running(self, activity="waiting", **fields):
        """Leave what a running daemon leaves: its lock held, and its live file."""
        fields = {"workers": [WorkerState("one", 4243)], **fields}
        live = RuntimeStatus(4242, "unix:///run/tickets/redis.sock", activity, **fields)
        self.project.runtime_status.write_bytes(msgspec.json.encode(live))
        with try_lock(self.project.lock, patience=1):
            yield
