"""Delivering committed events, in order, to the outbound stream and to `batches/`."""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import structlog
from redis import Redis, ResponseError

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.formats.batches import render_batch
from aldaemon.formats.options import ReadOptions
from aldaemon.ledger import Ledger
from aldaemon.ledger.events import StoredEvent
from aldaemon.service.ownership import Ownership
from aldaemon.service.state import want_round
from aldaemon.system.disk import write_file
from aldaemon.transport.keys import Keys

log = structlog.get_logger()

_RECONCILE_SECONDS = 1.0
_EVENTS_AT_ONCE = 100


class StreamOutbox:
    """Entry ids are `<seq>-0`, so Redis itself refuses a repeat, and tells how far it has got."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        ledger: Ledger,
        redis: Redis,
        wake: Callable[[], None],
    ) -> None:
        self._settings, self._ledger, self._redis = settings, ledger, redis
        self._events, self._keys = ledger.events, Keys(settings.name)
        self._ownership = Ownership(redis, project, settings, ledger)
        self._wake, self._position = wake, 0
        self._reconciled = -_RECONCILE_SECONDS
        self._open: list[StoredEvent] | None = None  # as last written
        self._open_basis: object = None

    def step(self) -> None:
        caught_up = self._position >= self._events.last_seq()
        if caught_up and time.monotonic() - self._reconciled < _RECONCILE_SECONDS:
            return
        self._position = self._reconcile()
        keep = self._settings.redis.keep_events
        # Send no more than the stream keeps, or after a crash we could not tell what it got.
        events = self._events.after(self._position, min(keep, _EVENTS_AT_ONCE))
        # This comes first, so that an open event is always in one stream or the other.
        self._write_open((events[-1].seq if events else self._position) - keep)
        if not events:
            return
        # Write all or none, and not into a stream that was just flushed: a gap cannot be filled.
        pipeline = self._redis.pipeline(transaction=True)
        for event in events:
            pipeline.xadd(
                *(self._keys.events, self._fields(event), f"{event.seq}-0", keep),
                approximate=False,
                nomkstream=self._position > 0,
            )
        if not all(pipeline.execute()):
            return
        with self._ledger.transaction():
            self._events.mark_delivered(
                "stream", max(events[-1].seq, self._events.delivered("stream"))
            )
            self._events.prune(keep)
        self._position = events[-1].seq
        self._wake()

    def _fields(self, event: StoredEvent) -> Any:
        return {"json": msgspec.json.encode(event.record(self._settings.name))}

    def _write_open(self, trimmed: int) -> None:
        """Keep the open events that the stream has trimmed where a late reader finds them."""
        basis = (trimmed, self._events.last_seq(), self._ledger.outstanding.count())
        if basis == self._open_basis:
            return
        events = self._events.open_through(max(trimmed, self._events.pruned()))
        if events != self._open:
            key = self._keys.open
            pipeline = self._redis.pipeline(transaction=True)
            pipeline.delete(key)
            for event in events:
                pipeline.xadd(key, self._fields(event), f"{event.seq}-0")
            pipeline.execute()
        self._open, self._open_basis = events, basis

    def _reconcile(self) -> int:
        """Where the stream has got to. After a flush that is 0, and the kept events go again."""
        # As a write, this also shows within a second that the server has become a replica.
        self._ownership.keep()
        try:
            info: Any = self._redis.xinfo_stream(self._keys.events)
            position = int(info["last-generated-id"].partition(b"-")[0])
        except ResponseError as error:
            if "no such key" not in str(error):
                raise
            position = 0
        self._reconciled = time.monotonic()
        if position < self._position:
            self._open = self._open_basis = None
        if position > (delivered := self._events.delivered("stream")):
            self._move_past(delivered, position)
        return position

    def _move_past(self, delivered: int, position: int) -> None:
        """The stream is ahead: we crashed before noting a delivery, or a backup was restored."""
        with self._ledger.transaction():
            if position > self._events.last_seq() and not self._settings.connector:
                # The outstanding items may have been answered in the ledger that was lost.
                self._ledger.outstanding.expire(math.inf)
                want_round(self._ledger)
            for event in self._events.after(delivered, limit=-1):
                if event.seq > position:
                    break
                held: Any = self._redis.xrange(
                    self._keys.events, f"{event.seq}-0", f"{event.seq}-0"
                )
                if not held or not event.is_in(held[0][1].get(b"json", b"")):
                    self._events.renumber(event.seq, past=position)
                    break
            self._events.mark_delivered("stream", position)
        log.info("stream_ahead", ledger_seq=delivered, stream_seq=position)


class FolderOutbox:
    def __init__(self, folder: Path, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._events = settings, ledger, ledger.events
        self._folder, self._options = folder, ReadOptions.of(settings)
        self._written = 0
        self._has_tidied = False

    def step(self) -> None:
        """Write the files that programs wait for. `finish` does the rest, off the critical path."""
        if not self._has_tidied:
            self._set_aside_foreign_files()
            self._has_tidied = True
        start = max(self._written, self._events.delivered("files"))
        for event in self._events.after(start, limit=-1):
            self._folder.mkdir(exist_ok=True)
            record = event.record(self._settings.name)
            if event.type == "batch":
                lines = msgspec.json.Encoder().encode_lines(record["items"])
                write_file(self._folder / f"{_batch_name(record['round'])}.jsonl", lines)
            elif event.type == "stop":
                write_file(
                    self._folder / "stop.json", msgspec.json.format(msgspec.json.encode(record))
                )
            elif event.type == "resumed":
                (self._folder / "stop.json").unlink(missing_ok=True)
            self._written = event.seq

    def finish(self) -> None:
        if self._written <= (delivered := self._events.delivered("files")):
            return
        for kind in self._settings.files.batch_formats:
            for event in self._events.after(delivered, limit=-1):
                if event.type == "batch" and event.seq <= self._written:
                    number = event.record("")["round"]
                    offers = self._ledger.outstanding.offers(number)
                    if offers := [offer for offer in offers if offer.round == number]:
                        sheet = render_batch(offers, kind, self._options)
                        write_file(self._folder / f"{_batch_name(number)}.{kind}", sheet)
        with self._ledger.transaction():
            self._events.mark_delivered("files", self._written)

    def _set_aside_foreign_files(self) -> None:
        """Files from before `state/` was removed or restored would mislead their readers."""
        state = self._ledger.progress.state()
        if not state.stop:
            (self._folder / "stop.json").unlink(missing_ok=True)
        earlier = self._folder / "earlier" / time.strftime("%Y%m%d-%H%M%S")
        for path in list(self._folder.glob("batch-*")):
            if (named := re.match(r"batch-(\d+)\.", path.name)) and int(named[1]) > state.round:
                earlier.mkdir(parents=True, exist_ok=True)
                path.rename(earlier / path.name)


def _batch_name(number: int) -> str:
    return f"batch-{number:06d}"
