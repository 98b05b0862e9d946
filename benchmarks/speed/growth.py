"""Cold starts, restarts, rounds and memory as the pool grows."""

import time
from pathlib import Path

import psutil

from benchmarks import print_table
from benchmarks.speed.rig import milliseconds, rig_for
from benchmarks.speed.workloads import Workload, spliced

HEADER = (
    *("Items", "First batch, s", "All featurised, s", "Round, ms", "Restart to ready, s"),
    *("Restart to next batch, s", "Daemon peak, MB", "Worker's own, MB", "state/, MB"),
)


def run(corpora: Path, scratch: Path, only: str = "") -> None:
    sizes = [int(only)] if only else [100_000, 1_000_000, 10_000_000]
    print_table(HEADER, (_measure(spliced(corpora, size, scratch, 5000)) for size in sizes))


def _measure(workload: Workload) -> list[object]:
    with rig_for(workload) as rig:
        started = time.perf_counter()
        with rig.running():
            rig.await_batch()
            first_batch = time.perf_counter() - started
            rig.await_features()
            featurised = time.perf_counter() - started
            rounds = [rig.round() for _ in range(13)][4:]
            daemon = megabytes(rig.daemon, "VmHWM")
            worker = max(megabytes(process, "RssAnon") for process in rig.workers())
        started = time.perf_counter()
        with rig.running():
            rig.await_status(lambda status: status.activity == "waiting" and not status.featurised)
            ready = time.perf_counter() - started
            next_batch = ready + rig.round()
            assert not [entry for entry in rig.logs() if entry["event"] == "features_ready"]
        disk = rig.state_megabytes()
    workload.pool.unlink()
    return [
        f"{len(workload.labels):,}",
        *(f"{first_batch:.1f}", f"{featurised:.1f}", milliseconds(rounds)),
        *(f"{ready:.1f}", f"{next_batch:.1f}", daemon, worker, disk),
    ]


def megabytes(process: psutil.Process, measure: str) -> int:
    """Peak resident memory (VmHWM), or what is not mapped from shared files (RssAnon)."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition(f"{measure}:")[2].split()[0]) * 1024 // 10**6
