"""A real project to time, with a daemon, a ledger, RQ workers and a durable Redis."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil
from redis import RedisError

from aldaemon.config.loading import load_settings, merged
from aldaemon.config.project import Project
from aldaemon.config.template import commented_config
from aldaemon.demo.run import running_daemon
from aldaemon.system.runtime_status import RuntimeStatus, read_runtime_status
from aldaemon.transport.connection import connect, redis_url
from aldaemon.transport.keys import Keys
from benchmarks.speed.workloads import Workload

# Lets the service finish what it does after a batch, as it would while people annotate.
REST_SECONDS = 0.3


class Rig:
    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.project, self.keys = workload, Project(folder), Keys("timed")
        never_stop = {"falls": 1000, "guard": False}
        settings = {"name": "timed", "pool": str(workload.pool), "stopping": never_stop}
        self.project.config.write_text(commented_config(merged(settings, workload.settings)))
        self.project.make_folders()
        seeds = [workload.answer(str(number)) for number in range(workload.labelled)]
        (self.project.labelled / "seed.jsonl").write_bytes(
            msgspec.json.Encoder().encode_lines(seeds)
        )
        self.redis = connect(redis_url(self.project, load_settings(self.project.config)))
        self.batch: list[str] = []
        self._position = b"0"

    @contextmanager
    def running(self) -> Iterator[None]:
        with running_daemon(self.project) as daemon:
            self.daemon = psutil.Process(daemon.pid)
            yield

    def await_batch(self) -> None:
        while True:
            assert self.daemon.status() != psutil.STATUS_ZOMBIE, self.logs()[-1]
            found: Any = []
            try:
                found = self.redis.xread({self.keys.events: self._position}, count=1, block=1000)
            except RedisError:
                time.sleep(0.005)
            for self._position, fields in found[0][1] if found else ():
                if (event := msgspec.json.decode(fields[b"json"]))["type"] == "batch":
                    self.batch = [item["id"] for item in event["items"]]
                    return

    def await_status(self, condition: Callable[[RuntimeStatus], object]) -> RuntimeStatus:
        while not ((status := read_runtime_status(self.project)) and condition(status)):
            time.sleep(0.02)
        return status

    def await_features(self) -> None:
        time.sleep(REST_SECONDS)
        self.await_status(lambda status: status.activity == "waiting" and not status.featurised)

    def round(self) -> float:
        """Return the seconds from sending a whole batch's annotations to reading the next batch."""
        payload = msgspec.json.encode([self.workload.answer(item_id) for item_id in self.batch])
        started = time.perf_counter()
        self.redis.xadd(self.keys.annotations, {"json": payload})
        self.await_batch()
        seconds = time.perf_counter() - started
        time.sleep(REST_SECONDS)
        return seconds

    def warm_up(self) -> None:
        """Each worker maps the features on its first round."""
        self.await_batch()
        self.await_features()
        for _ in range(4):
            self.round()

    def logs(self) -> list[Any]:
        return msgspec.json.Decoder().decode_lines((self.project.root / "daemon.log").read_bytes())

    def state_megabytes(self) -> int:
        files = {path.stat().st_ino: path.stat().st_size for path in self.project.state.rglob("*")}
        return sum(files.values()) // 10**6

    def workers(self) -> list[psutil.Process]:
        status = self.await_status(lambda status: status.workers)
        return [psutil.Process(worker.pid) for worker in status.workers]


@contextmanager
def rig_for(workload: Workload) -> Iterator[Rig]:
    folder = Path(tempfile.mkdtemp(dir=workload.pool.parent))
    try:
        yield Rig(workload, folder)
    finally:
        with suppress(OSError):
            shutil.rmtree(folder)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def milliseconds(seconds: list[float]) -> float:
    return round(1000 * statistics.median(seconds), 1)
