"""One project that is labelled to its stop while faults strike, and what must hold of it."""

import json
import random
import statistics
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

import psutil

from aldaemon import AldaemonError
from aldaemon.transport.connection import connect, private_socket
from tests.faults import faults, stops
from tests.faults.annotator import LABELS, Annotator
from tests.faults.disks import SizeLimit, SmallDisk
from tests.faults.processes import family, is_alive, is_frozen, workers
from tests.support.redis_server import RedisServer
from tests.support.service import Service, command
from tests.support.texts import corpus
from tests.support.waiting import wait_for

BATCH = 4
_HOOKS = str(Path(__file__).with_name("hooks"))
_ONE_COMMAND_AT_A_TIME = threading.Lock()  # each takes over this process's standard output


class Trial(ExitStack):
    def __init__(
        self,
        folder,
        seed,
        *,
        private_redis,
        tmpfs,
        pool=3000,
        workers=1,
        budget=False,
        environment=(),
    ):
        """With `budget`, a budget is set at the end, so that it and not the rule stops the run."""
        super().__init__()
        self._ends_on_a_budget = budget
        self.random, self._seed = random.Random(seed), seed
        # While this file exists, the daemon freezes just before it delivers a stop.
        self._folder, self._trap = folder, folder / "freeze-at-stop"
        hooks = {"PYTHONPATH": _HOOKS, "FREEZE_AT_STOP_IF_EXISTS": str(self._trap)}
        self._environment = hooks | dict(environment)
        self._private, self._tmpfs, self._pool, self._workers = private_redis, tmpfs, pool, workers
        self.must_end = []  # processes that must end without help from the test
        self.recoveries = defaultdict(list)  # seconds, by the last fault before them
        self.struck = self.crashes_at_a_stop = self._resumes = 0
        self.may_have_lost_the_peak = False  # its model cannot be trained again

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
        )
        self.callback(self.service.stop)
        if not self._ends_on_a_budget:
            self._trap.touch()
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
        self.must_end += family(self.service)
        self.service.kill()

    def pause(self, most, least=0):
        time.sleep(self.random.uniform(least, most))

    def wait(self, condition, what):
        """Meanwhile restart a daemon that refused to start, and kill one that froze at a stop."""
        service = self.service

        def check():
            self.annotator.check_stored()
            if service.process.poll() == 1 and not service.logs("crashed"):
                self.launch()
            elif is_frozen(self.daemon):
                self.crashes_at_a_stop += 1
                faults.kill_daemon(self)
            return condition() or time.sleep(0.05)

        process = service.process
        try:
            return wait_for(check, what)
        except AssertionError as error:
            logs = "\n".join(map(json.dumps, service.logs()[-25:]))
            context = f"seed {self._seed}, fault {self.struck}, daemon {process.poll()}"
            details = f"{self.annotator.pending[:10]}\n{service.status()}\n{logs}"
            raise AssertionError(f"{error} ({context})\n{details}") from None

    def strike(self, *several):
        """Strike in quick succession. If the project had stopped, check the stop and resume."""
        stop = self.annotator.stop
        self._strike_and_recover(several)
        if stop:
            self._check_stop(stop)
            self._resume(stop)

    def label_to_a_stop(self):
        """Answer at full speed, and nothing but the batches, until the project stops."""
        annotator = self.annotator
        annotator.volunteers, annotator.hurries = False, True
        annotator.correct_mistakes()
        while not annotator.stop:
            seen = len(annotator.events)
            self.wait(lambda n=seen: annotator.stop or len(annotator.events) > n, "the next event")
        annotator.volunteers, annotator.hurries = True, False
        return annotator.stop

    def finish(self):
        """Label up to a stop, strike again after it, and check the whole run."""
        annotator = self.annotator
        if self._ends_on_a_budget:
            self.kill_daemon()
            self.service.configure(stopping={"budget": len(annotator.said) + 3 * BATCH})
            self.launch()
        stop = self.label_to_a_stop()
        if not self._ends_on_a_budget:  # with a budget, the rule may still come first
            assert stop["reason"] in stops.BY_THE_RULE
            assert not self._trap.exists(), "the daemon did not freeze at the stop"
        self._check_stop(stop)
        self._strike_after_the_stop()
        self.wait(lambda: not annotator.pending, "the last labels")
        self.wait(self._is_healthy, "the problems to clear")
        self._check_stop(stop)
        self._check_labels()
        self._check_rounds()
        self._check_events()
        self.must_end += family(self.service)
        self.service.stop()
        wait_for(lambda: not any(map(is_alive, self.must_end)), "every process to end")
        assert not self.service.logs("crashed")

    def _strike_and_recover(self, several):
        annotator = self.annotator
        for fault in several:
            self.pause(0.3)
            self.struck += 1
            fault(self)
        cleared, confirmed = time.monotonic(), annotator.confirmed.copy()
        # Two, since the first may have been on its way already.
        wanted = self.service.status()["round"] + 2

        def is_at_work():
            new = annotator.events_of("batch")[-1]["round"] >= wanted or annotator.stop
            stored = annotator.confirmed - confirmed
            return new and len(stored) == 2 and not any(map(is_alive, self.must_end))

        self.wait(is_at_work, f"work to resume after {[fault.__name__ for fault in several]}")
        if not annotator.stop:
            self.recoveries[several[-1].__name__].append(time.monotonic() - cleared)
        self.must_end = []

    def _strike_after_the_stop(self):
        """Labels that come after a stop, a flush and a crash must not deliver it a second time."""
        annotator, path = self.annotator, self.service.project.batches / "stop.json"
        confirmed = annotator.confirmed.total()
        # The daemon has noted the delivery by the time that it stores another label.
        self.wait(lambda: annotator.confirmed.total() > confirmed, "a label after the stop")
        written = path.stat().st_mtime_ns
        faults.flush_redis(self)
        faults.kill_daemon(self)
        annotator.volunteers = False
        self.wait(self._is_healthy, "the restart")
        assert path.stat().st_mtime_ns == written, "stop.json was written again"

    def _resume(self, stop):
        if self.random.random() < 0.5:
            self._trap.touch()
        with _ONE_COMMAND_AT_A_TIME:
            assert command("resume", self.service.folder).exit_code == 0
        self._resumes += 1
        self.wait(lambda: self.annotator.stop != stop, "the project to resume")
        assert stops.stop_file(self.service.project) != stop

    def _check_stop(self, stop):
        project = self.service.project
        stops.check_the_status(self.service, stop)
        if stop["reason"] == "budget":
            assert stop["labelled"] >= self.service.settings["stopping"]["budget"]
        stops.check_against_the_curve(project, self.annotator.events_of("stop"))
        # A full disk may have held the files back, and a damaged model is trained again.
        self.wait(lambda: stops.stop_file(project) == stop, "stop.json")

        def last_model_is_ready():
            with suppress(AldaemonError):
                return stops.round_of_model(stop["model"]) == stop["round"]

        self.wait(last_model_is_ready, "the model that the stop names")
        if not self.may_have_lost_the_peak:
            assert stops.round_of_model(stop["peak_model"]) == stop["peak_round"]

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
        annotator.check_stored()
        with _ONE_COMMAND_AT_A_TIME:
            exported = self.service.export()
        assert exported == {item: said[-1] for item, said in annotator.said.items()}
        for item, said in annotator.said.items():
            stored = annotator.stored[item]
            assert stored[: len(said)] == said, f"{item} was stored as {stored}, not {said}"
            assert len(stored) <= len(said) + annotator.repeats[item], f"{item} was stored twice"

    def _check_rounds(self):
        status, batches = self.service.status(), self.annotator.events_of("batch")
        assert stops.query(self.service.project, "PRAGMA integrity_check") == [("ok",)]
        for numbered in (status["history"], batches, self.service.logs("round")):
            assert all(one["round"] < later["round"] for one, later in pairwise(numbered))
        for one, later in pairwise(status["history"]):
            assert later["labelled"] - one["labelled"] >= BATCH / 2, "a round was counted twice"
        for batch in batches:
            lines = (self.service.project.batches / f"batch-{batch['round']:06d}.jsonl").read_text()
            assert list(map(json.loads, lines.splitlines())) == batch["items"]
        assert (status["outstanding"], status["rejected"]) == (0, 0)
        self.rounds = status["round"]

    def _check_events(self):
        """The stream holds each event once, and nothing but `resume` has lifted a stop."""
        annotator, events = self.annotator, list(self.annotator.events.values())
        assert stops.query(self.service.project, "SELECT max(seq) FROM events") == [(len(events),)]
        entries = annotator.redis.xrange(self.service.keys.events)
        assert [json.loads(fields[b"json"]) for _, fields in entries] == events[-1000:]
        assert len(annotator.events_of("resumed")) == self._resumes
        assert len(annotator.events_of("stop")) == self._resumes + 1


def report(trials):
    """No test asserts a time, so the times are printed."""
    seconds = defaultdict(list)
    for trial in trials:
        for name, times in trial.recoveries.items():
            seconds[name] += times
    labels = sum(len(said) for trial in trials for said in trial.annotator.said.values())
    reasons = Counter(
        stop["reason"] for trial in trials for stop in trial.annotator.events_of("stop")
    )
    crashes = sum(trial.crashes_at_a_stop for trial in trials)
    print(f"\nStops: {dict(reasons)}. The daemon was killed while delivering {crashes} of them.")
    print(
        f"{sum(trial.struck for trial in trials)} faults, {labels} annotations, "
        f"{sum(trial.rounds for trial in trials)} rounds. Seconds until work resumed:"
    )
    print(f"{'last fault':28} {'times':>5} {'median':>7} {'longest':>8} {'over 10':>8}")
    for name, times in sorted(seconds.items()):
        median, late = statistics.median(times), sum(one > 10 for one in times)
        print(f"{name:28} {len(times):5} {median:7.1f} {max(times):8.1f} {late:8}")
