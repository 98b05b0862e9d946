"""Thousands of rounds in one run of the daemon. `pytest -s` prints what was measured."""

import json
import os
import statistics
import time

import psutil
import pytest

from tests.faults.processes import workers
from tests.support.service import write_jsonl
from tests.support.texts import corpus

ROUNDS = int(os.environ.get("SOAK_ROUNDS", 5000))
STAGES = 5
# What the last stage may hold beyond the second, which is the first with a full outbound stream.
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
    # It keeps every label and point, and their write-ahead log.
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
def test_nothing_grows_but_the_record(make_service):
    items, truth = corpus(ROUNDS + 1500, noise=0.1)
    service = make_service(
        items,
        confidence_set="held.jsonl",
        redis={"keep_events": ROUNDS // STAGES},
        selection={"batch_size": 1},
        stopping={"falls": 1000, "guard": False},
    )
    write_jsonl(service.folder / "held.jsonl", corpus(500, seed=1, prefix="held")[0])
    batch = service.start().next_event()
    daemon, (worker,) = psutil.Process(service.process.pid), workers(service)

    stages = []
    for _ in range(STAGES):
        before, waits = [cpu_seconds(daemon), cpu_seconds(worker)], []
        for _ in range(ROUNDS // STAGES):
            answers = [{"id": item["id"], "label": truth[item["id"]]} for item in batch["items"]]
            sent = time.monotonic()
            service.redis.xadd(service.keys.annotations, {"json": json.dumps(answers)})
            batch = next_batch(service, batch["seq"])
            waits.append(time.monotonic() - sent)
        speeds = {
            "daemon CPU ms a round": 1000 * (cpu_seconds(daemon) - before[0]) / len(waits),
            "worker CPU ms a round": 1000 * (cpu_seconds(worker) - before[1]) / len(waits),
            "answer to batch, median ms": 1000 * statistics.median(waits),
        }
        stages.append({"round": batch["round"], **measure(service, daemon, worker), **speeds})

    print()
    for name in stages[0]:
        print(f"{name:28}", *(f"{stage[name]:8.1f}" for stage in stages))
    assert batch["round"] == ROUNDS + 1
    assert {entry["level"] for entry in service.logs()} == {"info"}
    assert max(stage["Redis files MB"] for stage in stages) < 40
    growth = {name: stages[-1][name] - stages[1][name] for name in ALLOWED_GROWTH}
    assert {name: more for name, more in growth.items() if more > ALLOWED_GROWTH[name]} == {}


def next_batch(service, seq):
    for _ in range(60):
        if service.redis.xread({service.keys.events: f"{seq}-0"}, count=1, block=2000):
            (event,) = service.events(after=seq)
            assert event["type"] == "batch"
            return event
    raise AssertionError(f"no batch came\n{service.status()}")
