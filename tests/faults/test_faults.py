"""Faults on real processes. `pytest -s` prints how long work took to resume."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.faults import faults
from tests.faults.faults import FAULTS
from tests.faults.stops import BY_THE_RULE
from tests.faults.trial import Trial, report

SEED = int(os.environ.get("FAULT_SEED", 0))
LONG_RUN = int(os.environ.get("FAULT_COUNT", 500))

# Python runs this as the daemon starts. On a full disk it deletes each entry as soon as it is read.
ACKNOWLEDGE_EARLY = """
import resource
import sys

if "run" in sys.orig_argv:
    from aldaemon.service.intake.stream_inbox import StreamInbox

    pass_on = StreamInbox._pass_on

    def delete_first(self, entries):
        if entries and resource.getrlimit(resource.RLIMIT_FSIZE)[0] == 0:
            self._redis.xdel(self._key, *(entry_id for entry_id, _ in entries))
        pass_on(self, entries)

    StreamInbox._pass_on = delete_first
"""


def run_side_by_side(plans, at_a_stop=()):
    """Each plan is a trial and its groups of faults. The groups numbered in `at_a_stop` strike
    a project that has just stopped."""

    def run(trial, groups):
        trial.start()
        for number, group in enumerate(groups):
            if number in at_a_stop:
                assert trial.label_to_a_stop()["reason"] in BY_THE_RULE
            trial.strike(*group)
        trial.finish()

    with ExitStack() as closing, ThreadPoolExecutor() as threads:
        for job in [threads.submit(run, closing.enter_context(t), groups) for t, groups in plans]:
            job.result()
    report([trial for trial, _ in plans])


def random_groups(count, seed):
    """Every kind equally often. In a third of the groups, two strike before any recovery."""
    rng = random.Random(seed)
    waiting = [FAULTS[(seed + number) % len(FAULTS)] for number in range(count)]
    rng.shuffle(waiting)
    while waiting:
        size = rng.choice([1, 1, 2])
        yield waiting[:size]
        del waiting[:size]


def test_every_kind_of_fault_once(tmp_path):
    private = Trial(tmp_path / "private", SEED, private_redis=True, tmpfs=True)
    shared = Trial(tmp_path / "configured", SEED + 1, private_redis=False, tmpfs=False, budget=True)
    on_private = [faults.kill_redis, faults.fill_disk, faults.kill_daemon, faults.damage_artifact]
    on_shared = [faults.kill_redis, *(fault for fault in FAULTS if fault not in on_private)]

    run_side_by_side([(private, zip(on_private)), (shared, zip(on_shared))])

    assert private.annotator.stop["reason"] in BY_THE_RULE


def test_the_suite_catches_an_acknowledgement_before_the_commit(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ACKNOWLEDGE_EARLY)
    broken = {"PYTHONPATH": str(tmp_path)}
    trial = Trial(tmp_path, SEED, private_redis=False, tmpfs=False, environment=broken)

    with trial:
        trial.start()
        with pytest.raises(AssertionError, match="an acknowledged label was lost"):
            for _ in range(5):
                trial.strike(faults.kill_daemon_on_a_full_disk)


@pytest.mark.slow
@pytest.mark.timeout(3 * 3600)
def test_a_long_run_of_faults(tmp_path):
    kinds = [
        {"private_redis": True, "tmpfs": True},
        {"private_redis": False, "tmpfs": True, "workers": 2},
        {"private_redis": True, "tmpfs": False},
    ]
    plans = []
    for number, kind in enumerate(kinds):
        count, seed = len(range(number, LONG_RUN, len(kinds))), len(kinds) * SEED + number
        trial = Trial(tmp_path / str(number), seed, pool=6000 + 80 * count, **kind)
        plans.append((trial, random_groups(count, seed)))

    # Early on, since each stop takes up to twice the labels that came before it.
    run_side_by_side(plans, at_a_stop=(2, 8))
