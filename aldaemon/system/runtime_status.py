"""The status of a running daemon, which it writes to a file for `status` to read."""

import msgspec
from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.system.locking import is_locked


class WorkerState(Struct):
    name: str
    pid: int | None  # for the daemon's own workers


class RuntimeStatus(Struct):
    pid: int
    redis_url: str  # without secrets
    activity: str  # "starting", "importing", "featurising", "training" or "waiting"
    workers: list[WorkerState] = []
    problems: dict[str, str] = {}
    items_read: int | None = None  # of the file that is being imported
    featurised: tuple[int, int] | None = None  # the items done, and the total
    connector: dict[str, object] | None = None
    seconds_left: int | None = None  # until all items have features
    is_fine_tuning: bool = False


def read_runtime_status(project: Project) -> RuntimeStatus | None:
    """Return None unless a daemon is running."""
    if not is_locked(project.lock):
        return None
    try:
        return msgspec.json.decode(project.runtime_status.read_bytes(), type=RuntimeStatus)
    except (FileNotFoundError, msgspec.DecodeError):
        return RuntimeStatus(0, "", "starting")
