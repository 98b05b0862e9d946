"""A client for a project's two Redis streams, for tools that have no connector.

>>> with Client.for_project("tickets") as client:  # doctest: +SKIP
...     for event in client.events():
...         if isinstance(event, Stop):
...             break
...         if isinstance(event, Batch):
...             for item in event.items:
...                 client.annotate(item.id, label=ask_someone(item.text))
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec
from redis import exceptions

from aldaemon.config.limits import MAX_STREAM_ENTRY_BYTES
from aldaemon.config.loading import load_settings
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError, BadRecord
from aldaemon.events import (
    Batch,
    BatchItem,
    Event,
    Missed,
    Rejected,
    Resumed,
    Settled,
    Stop,
    read_event,
)
from aldaemon.records import Annotation, Span
from aldaemon.system.failures import FAILURES
from aldaemon.transport.connection import connect, redis_url
from aldaemon.transport.keys import Keys, Owner

__all__ = [
    "Batch",
    "BatchItem",
    "Client",
    "Event",
    "Missed",
    "Rejected",
    "Resumed",
    "Settled",
    "Span",
    "Stop",
]


class Client:
    """The calls that send return the stream entry's id, which `acknowledged` takes."""

    def __init__(self, name: str, url: str) -> None:
        self._keys = Keys(name)
        self._redis: Any = connect(url, timeout=30)
        self._unchecked: Project | None = None

    @classmethod
    def for_project(cls, folder: Path | str) -> Self:
        """Connect to the project's Redis. A private one is there only while its daemon runs."""
        project = Project.at(folder)
        settings = load_settings(project.config)
        client = cls(settings.name, redis_url(project, settings))
        client._unchecked = project
        return client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._redis.close()

    def annotate(
        self,
        id: str,
        *,
        label: str | None = None,
        labels: Sequence[str] | None = None,
        spans: Sequence[Span] | None = None,
        tags: Sequence[str] | None = None,
        annotator: str | None = None,
        at: datetime | None = None,
    ) -> str:
        answer = {"label": label, "labels": labels, "spans": spans, "tags": tags}
        if sum(value is not None for value in answer.values()) != 1:
            raise BadRecord("give exactly one of label, labels, spans and tags")
        record = {"id": id, **answer, "annotator": annotator, "at": at and at.astimezone(UTC)}
        return self.send([{key: value for key, value in record.items() if value is not None}])

    def skip(self, id: str, *, annotator: str = "") -> str:
        return self.send([Annotation(id, skip=True, annotator=annotator)])

    def retract(self, id: str, *, annotator: str = "") -> str:
        return self.send([Annotation(id, retract=True, annotator=annotator)])

    def send(self, annotations: Iterable[Annotation | Mapping[str, Any]]) -> str:
        """Send many annotations as one entry."""
        records = [
            one.record() if isinstance(one, Annotation) else dict(one) for one in annotations
        ]
        payload = msgspec.json.encode(records)
        if len(payload) > MAX_STREAM_ENTRY_BYTES:
            raise BadRecord(f"an entry holds at most {MAX_STREAM_ENTRY_BYTES:,} bytes: send fewer")
        self._check_owner()
        entry: bytes = self._redis.xadd(self._keys.annotations, {"json": payload})
        return entry.decode()

    def acknowledged(self, entry: str, timeout: float = 0) -> bool:
        """Whether the daemon has stored or rejected all of an entry, waiting up to `timeout`."""
        deadline = time.monotonic() + timeout
        while self._redis.xrange(self._keys.annotations, entry, entry):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
        return True

    def events(self, after: int = 0, timeout: float = math.inf) -> Iterator[Event]:
        """Each event whose `seq` is past `after`, once and in order, across restarts of Redis.

        If the stream has dropped some of them, a `Missed` says so. It ends when `timeout` seconds
        pass with no event, and raises if Redis is down by then.
        """
        deadline = time.monotonic() + timeout
        while True:
            block = max(1, round(1000 * min(deadline - time.monotonic(), 1)))
            try:
                found = self._read(after, block)
            except (exceptions.ConnectionError, exceptions.TimeoutError) as error:
                rejected = isinstance(error, exceptions.AuthenticationError)
                if rejected or time.monotonic() >= deadline:
                    raise
                time.sleep(0.2)
                continue
            if not found and time.monotonic() >= deadline:
                return
            for event in found:
                after = event.seq
                yield event
                deadline = time.monotonic() + timeout

    def _read(self, after: int, block: int) -> list[Event]:
        self._check_owner()
        # An entry's id is its `seq`, so Redis itself leaves out any that come again.
        found = self._redis.xread({self._keys.events: f"{after}-0"}, 100, block)
        events: list[Event] = []
        for _, fields in found[0][1] if found else ():
            event = read_event(msgspec.json.decode(fields[b"json"]))
            if (previous := event.raw.get("previous", 0)) > after:
                events += self._catch_up(after, previous)
            events.append(event)
            after = event.seq
        return events

    def _catch_up(self, after: int, through: int) -> Iterator[Event]:
        raw = {"type": "missed", "project": self._keys.project, "seq": after, "through": through}
        yield read_event(raw)
        with suppress(exceptions.NoPermissionError):  # an ACL may allow the two streams alone
            for _, fields in self._redis.xrange(self._keys.open, f"{after + 1}-0", f"{through}-0"):
                yield read_event(msgspec.json.decode(fields[b"json"]))

    def _check_owner(self) -> None:
        """Refuse the streams of another project with the same name, where this user can tell."""
        if (project := self._unchecked) is None:
            return
        mark = None
        with suppress(exceptions.NoPermissionError):
            mark = self._redis.get(self._keys.owner)
        if mark and _is_another(owner := Owner.read(mark), project):
            raise AldaemonError(
                f'the Redis streams named "{self._keys.project}" belong to another project, which '
                f"last ran in {owner.folder}; `aldaemon doctor` says what to do"
            )
        self._unchecked = None


def _is_another(owner: Owner, project: Project) -> bool:
    from aldaemon.ledger import identity_of

    with suppress(*FAILURES):
        if not project.ledger.exists():
            # It has not run yet, unless this folder only holds its settings for a tool or a worker.
            return project.state.exists() and Project(owner.folder).ledger.exists()
        return identity_of(project.ledger) != owner.identity
    return False
