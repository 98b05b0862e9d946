"""One project that is labelled to its stop while faults strike, and what must hold of it."""

import json
import random
import statistics
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from itertools import pairwise

import psutil

from aldaemon.ledger import Ledger
from aldaemon.transport.connection import connect, private_socket
from tests.faults import faults
from tests.faults.annotator import LABELS, Annotator
from tests.faults.disks import SizeLimit, SmallDisk
from tests.faults.processes import family, is_alive, workers
from tests.support.redis_server import RedisServer
from tests.support.service import Service
from tests.support.texts import corpus
from tests.support.waiting import wait_for

BATCH = 4
_ONE_COMMAND_AT_A_TIME = threading.Lock()  # each takes over this process's standard output


class Trial(ExitStack):
    def __init__(self, folder, seed, *, private_redis, tmpfs, pool=2000, workers=1, environment=()):
        super().__init__()
        self.random, self._seed = random.Random(seed), seed
        self._folder, self._environment = folder, dict(environment)
        self._private, self._tmpfs, self._pool, self._workers = private_redis, tmpfs, pool, workers
        self.doomed = []  # processes that must end without the test's help
        self.recoveries = defaultdict(list)  # seconds, by the last fault before them
        self.struck = 0

    def start(self):
        (root := self._folder / "project").mkdir(parents=True)
        self.disk = (self._tmpfs and SmallDisk.mounted_at(root)) or SizeLimit()
        self.callback(self.disk.close)
        (root / "daemon.log").symlink_to(self._folder / "daemon.log")
        self.server = None if self._private else RedisServer()
        if self.server:
            self.callback(self.server.close)
        items, truth = corpus(self._pool, noise=0.1, seed=self._seed)
        self.service = Service(
            root,
            items,
            labels=LABELS,
            redis={"url": self.server and self.server.url},
            workers={"count": self._workers},
            selection={"batch_size": BATCH},
            stopping={"falls": 1000, "guard": False},
        )
        self.callback(self.service.stop)
        self.launch()
        url = self.server.url if self.server else f"unix://{private_socket(self.service.project)}"
        self.annotator = Annotator(self.service, connect(url), truth, self._seed)
        self.callback(self.annotator.close)
        self.wait(lambda: len(self.annotator.events_of("batch")) > 2, "the first rounds")
        return self

    def launch(self):
        self.daemon = psutil.Process(self.service.launch(**self._environment).pid)

    def kill_daemon(self):
        with suppress(psutil.NoSuchProcess):
            self.daemon.suspend()  # so that it starts no child unseen
        self.doomed += family(self.service)
        self.service.kill()

    def linger(self, most, least=0):
        time.sleep(self.random.uniform(least, most))

    def wait(self, condition, what):
        """Meanwhile be the supervisor, which restarts a daemon that refused to start."""
        service = self.service

        def check():
            self.annotator.audit()
            if service.process.poll() == 1 and not service.logs("crashed"):
                self.launch()
            return condition() or time.sleep(0.05)

        process = service.process
        try:
            return wait_for(check, what)
        except AssertionError as error:
            logs = "\n".join(map(json.dumps, service.logs()[-25:]))
            context = f"seed {self._seed}, fault {self.struck}, daemon {process.poll()}"
            raise AssertionError(f"{error} ({context})\n{service.status()}\n{logs}") from None

    def strike(self, *several):
        """Strike in quick succession, then time the return to work."""
        for fault in several:
            self.linger(0.3)
            self.struck += 1
            fault(self)
        cleared, confirmed = time.monotonic(), self.annotator.confirmed.copy()
        # Two, since the first may have been on its way already.
        wanted = self.service.status()["round"] + 2

        def is_at_work():
            annotator = self.annotator
            new = annotator.events_of("batch")[-1]["round"] >= wanted or annotator.events_of("stop")
            stored = annotator.confirmed - confirmed
            return new and len(stored) == 2 and not any(map(is_alive, self.doomed))

        self.wait(is_at_work, f"work to resume after {[fault.__name__ for fault in several]}")
        self.recoveries[several[-1].__name__].append(time.monotonic() - cleared)
        self.doomed = []

    def finish(self):
        """Set a budget that is nearly spent, see the stop through more faults, and check all."""
        annotator = self.annotator
        self.kill_daemon()
        self.service.configure(stopping={"budget": len(annotator.said) + 3 * BATCH})
        self.launch()
        annotator.chatters = False
        self.wait(lambda: annotator.events_of("stop"), "the stop")
        annotator.chatters = True
        faults.flush_redis(self)
        faults.kill_daemon(self)
        annotator.chatters = False
        self.wait(lambda: annotator.is_done, "the last labels")
        self.wait(self._is_healthy, "the problems to clear")
        self._check_labels()
        self._check_rounds()
        self.doomed += family(self.service)
        self.service.stop()
        wait_for(lambda: not any(map(is_alive, self.doomed)), "every process to end")
        assert not self.service.logs("crashed")

    def _is_healthy(self):
        live = self.service.status()["daemon"]
        redis, keys = self.annotator.redis, self.service.keys
        return (
            live
            and live["pid"] == self.daemon.pid
            and not live["problems"]
            and len(workers(self.service)) == self._workers
            and not redis.xlen(keys.annotations)
            and redis.xlen(keys.events) == min(len(self.annotator.events), 1000)
        )

    def _check_labels(self):
        annotator = self.annotator
        annotator.audit()
        with _ONE_COMMAND_AT_A_TIME:
            exported = self.service.export()
        assert exported == {item: said[-1] for item, said in annotator.said.items()}
        for item, said in annotator.said.items():
            stored = annotator.stored[item]
            assert stored[: len(said)] == said, f"{item} was stored as {stored}, not {said}"
            assert len(stored) <= len(said) + annotator.repeats[item], f"{item} was stored twice"

    def _check_rounds(self):
        status, batches = self.service.status(), self.annotator.events_of("batch")
        with Ledger(self.service.project.ledger) as ledger:
            assert ledger._db.value("PRAGMA integrity_check") == "ok"
            assert ledger.events.last_seq() == len(self.annotator.events)
        for numbered in (status["history"], batches, self.service.logs("round")):
            assert all(one["round"] < later["round"] for one, later in pairwise(numbered))
        for one, later in pairwise(status["history"]):
            assert later["labelled"] - one["labelled"] >= BATCH / 2, "a round was counted twice"
        for batch in batches:
            lines = (self.service.project.batches / f"batch-{batch['round']:06d}.jsonl").read_text()
            assert list(map(json.loads, lines.splitlines())) == batch["items"]
        (stop,) = self.annotator.events_of("stop")
        assert stop["confidence"] == [point["confidence"] for point in status["history"]]
        assert (stop["reason"], stop["round"]) == ("budget", status["round"])
        assert (status["outstanding"], status["rejected"]) == (0, 0)
        self.rounds = status["round"]


def report(trials):
    """No test asserts a time, so the times are printed."""
    seconds = defaultdict(list)
    for trial in trials:
        for name, times in trial.recoveries.items():
            seconds[name] += times
    labels = sum(len(said) for trial in trials for said in trial.annotator.said.values())
    print(
        f"\n{sum(trial.struck for trial in trials)} faults, {labels} annotations, "
        f"{sum(trial.rounds for trial in trials)} rounds. Seconds until work resumed:"
    )
    print(f"{'last fault':28} {'times':>5} {'median':>7} {'longest':>8} {'over 10':>8}")
    for name, times in sorted(seconds.items()):
        median, late = statistics.median(times), sum(one > 10 for one in times)
        print(f"{name:28} {len(times):5} {median:7.1f} {max(times):8.1f} {late:8}")
