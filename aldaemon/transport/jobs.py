"""The jobs and the workers' reports that travel through Redis."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct
from redis import Redis
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

JobName: TypeAlias = Literal[
    "fit_space",
    "featurise",
    "sample_round",
    "whole_round",
    "train",
    "score_part",
    "conclude",
    "refit",
    "fine_tune",
]

HEARTBEAT_SECONDS = 1.0


class SealedJob(Job):
    """An RQ job that cannot import or call anything, whatever is stored for it in Redis."""

    @property
    def func(self) -> None:
        return None

    success_callback = failure_callback = stopped_callback = None

    def send_webhooks(self, *_: Any, **__: Any) -> None:
        pass


def job_queue(name: str, connection: Redis) -> Queue:
    return Queue(name, connection=connection, job_class=SealedJob, serializer=JSONSerializer)


class WorkerConfig(Struct):
    """The settings that a worker must share with its daemon."""

    project: str
    redis_url: str
    job_timeout_seconds: float


class Report(Struct, omit_defaults=True):
    """A worker's heartbeat, or its report of how a job ended."""

    worker: str
    state: Literal["idle", "busy", "done", "paused", "failed", "gone"]
    job: str | None = None
    cause: str | None = None
    found_damage: bool = False  # in an artifact, which is made again: a retry need not wait
    progress: int = 0  # rows of the job's shard that are embedded
