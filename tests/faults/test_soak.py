"""Thousands of rounds in one run of the daemon. `pytest -s` prints what was measured."""

import json
import os
import statistics
import time

import psutil
import pytest

from tests.faults import stops
from tests.faults.processes import workers
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus

ROUNDS = int(os.environ.get("SOAK_ROUNDS", 5000))
STAGES = 5
# Growth from the second stage, which is the first with a full outbound stream, to the last.
ALLOWED_GROWTH = {
    "daemon MB": 15,
    "worker MB": 15,
    "daemon descriptors": 2,
    "worker descriptors": 4,
    "daemon threads": 0,
    "Redis keys": 5,
    "Redis MB": 0.5,
    "artifact files": 6,
    "artifacts MB": 1,
    # It keeps every label and the whole confidence curve, and has a write-ahead log.
    "ledger MB": 4,
}


def measure(service, daemon, worker):
    def megabytes(folder, pattern):
        return sum(path.stat().st_size for path in folder.glob(pattern)) / 1e6

    time.sleep(1)  # for the round's leftovers to be swept
    project = service.project
    return {
        "daemon MB": daemon.memory_info().rss / 1e6,
        "worker MB": worker.memory_info().rss / 1e6,
        "daemon descriptors": daemon.num_fds(),
        "worker descriptors": worker.num_fds(),
        "daemon threads": daemon.num_threads(),
        "Redis keys": service.redis.dbsize(),
        "Redis MB": service.redis.info("memory")["used_memory"] / 1e6,
        "Redis files MB": megabytes(project.state / "redis", "*/*"),
        "artifact files": len(list(project.artifacts.iterdir())),
        "artifacts MB": megabytes(project.artifacts, "*"),
        "ledger MB": megabytes(project.state, "ledger.*"),
    }


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_only_the_ledger_grows_and_every_stop_follows_the_curve(make_service):
    items, truth = corpus(ROUNDS + 1500, noise=0.1)
    service = make_service(
        items,
        confidence_set="held.jsonl",
        redis={"keep_events": ROUNDS // STAGES},
        selection={"batch_size": 1},
    )
    write_jsonl(service.folder / "held.jsonl", corpus(500, seed=1, prefix="held")[0])
    batch = service.start().next_event()
    daemon, (worker,) = psutil.Process(service.process.pid), workers(service)

    stages, stop_events = [], []
    for _ in range(STAGES):
        before, waits = [cpu_seconds(daemon), cpu_seconds(worker)], []
        for _ in range(ROUNDS // STAGES):
            answers = [{"id": item["id"], "label": truth[item["id"]]} for item in batch["items"]]
            sent = time.monotonic()
            service.redis.xadd(service.keys.annotations, {"json": json.dumps(answers)})
            batch = next_event(service, batch["seq"])
            waits.append(time.monotonic() - sent)
            if batch["type"] == "stop":
                stop_events.append(batch)
                batch = check_and_resume(service, stop_events)
            assert batch["type"] == "batch"
        speeds = {
            "daemon CPU ms a round": 1000 * (cpu_seconds(daemon) - before[0]) / len(waits),
            "worker CPU ms a round": 1000 * (cpu_seconds(worker) - before[1]) / len(waits),
            "answer to batch, median ms": 1000 * statistics.median(waits),
        }
        stages.append({"round": batch["round"], **measure(service, daemon, worker), **speeds})

    print()
    for name in stages[0]:
        print(f"{name:28}", *(f"{stage[name]:8.1f}" for stage in stages))
    print(
        "stops:", *(f"{stop['reason']} at {stop['labelled']:,}" for stop in stop_events), sep="\n"
    )
    assert stop_events, "the run never met a stop"
    stops.check_against_the_curve(service.project, stop_events)
    assert len(service.logs("stop")) == len(stop_events)
    assert batch["round"] == ROUNDS + 1 + len(stop_events)  # each resume takes a round
    assert {entry["level"] for entry in service.logs()} == {"info"}
    assert max(stage["Redis files MB"] for stage in stages) < 40
    growth = {name: stages[-1][name] - stages[1][name] for name in ALLOWED_GROWTH}
    assert {name: more for name, more in growth.items() if more > ALLOWED_GROWTH[name]} == {}


def check_and_resume(service, stop_events):
    """Check the latest of these stops, and return the first event after it has been lifted."""
    stop = stop_events[-1]
    assert stop["reason"] in stops.BY_THE_RULE
    stops.check_against_the_curve(service.project, stop_events)
    stops.check_the_status(service, stop)
    assert stops.stop_file(service.project) == stop
    assert stops.round_of_model(stop["model"]) == stop["round"]
    assert stops.round_of_model(stop["peak_model"]) == stop["peak_round"]
    assert service.events(after=stop["seq"]) == []

    assert command("resume", service.folder).exit_code == 0
    resumed = next_event(service, stop["seq"])
    assert resumed["type"] == "resumed"
    assert stops.stop_file(service.project) is None
    return next_event(service, resumed["seq"])


def next_event(service, seq):
    """The event after this one, passing over the `settled` advice."""
    for _ in range(60):
        if service.redis.xread({service.keys.events: f"{seq}-0"}, count=1, block=2000):
            event = service.events(after=seq)[0]
            assert event["seq"] == seq + 1
            return next_event(service, seq + 1) if event["type"] == "settled" else event
    raise AssertionError(f"no event came\n{service.status()}")
