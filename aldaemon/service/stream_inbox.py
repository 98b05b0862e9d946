"""Annotations from the inbound stream. An entry is deleted only after the ledger has committed it."""

import threading
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any, TypeAlias

from redis import Redis, RedisError

from aldaemon.formats.annotations import read_stream_entry
from aldaemon.limits import MEBIBYTE
from aldaemon.records import Annotation, Rejection
from aldaemon.service.intake import Intake, split
from aldaemon.service.matching import Matcher, chunks

SOURCE = "stream"

Entries: TypeAlias = list[tuple[bytes, dict[bytes, bytes]]]

_MOST_ENTRIES = 5000
_MOST_BYTES = 16 * MEBIBYTE
_BLOCK_MILLISECONDS = 1000


class StreamInbox:
    """A thread waits on Redis and hands entries to the main loop, which alone writes the ledger."""

    def __init__(self, intake: Intake, redis: Redis) -> None:
        self._intake, self._context, self._redis = intake, intake.context, redis
        self._key = self._context.keys.annotations
        self._handed: Entries | None = None
        self._committed = threading.Event()
        self._closing = threading.Event()
        self._more_waiting = False
        self.has_backlog = True
        self.fault: str | None = None
        threading.Thread(target=self._listen, name="stream", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def step(self) -> None:
        if (entries := self._handed) is None:
            return
        with self._context.ledger.db.transaction():
            self._store(entries)
        self.has_backlog, self._handed = self._more_waiting, None
        self._committed.set()

    def retry_rejected(self) -> None:
        """Try refused annotations again, for their item or label may be known by now."""
        ledger, matcher = self._context.ledger, Matcher(self._context)
        for chunk in chunks(ledger.rejections.of(SOURCE)):
            numbers, entries = [], []
            for number, refused in chunk:
                parsed = list(read_stream_entry(refused.record.encode(), self._context.reading))
                if len(parsed) == 1 and not isinstance(entry := parsed[0], Rejection):
                    # Its first arrival counts, so that it undoes no later correction.
                    entry[1].at = entry[1].at or refused.at
                    numbers.append(number)
                    entries.append(entry)
            results = matcher.match(entries)
            for number, result in zip(numbers, results, strict=True):
                if not isinstance(result, Rejection):
                    ledger.rejections.remove(number)
            self._intake.accept(SOURCE, split(results)[0])
            self._context.keep_alive()

    def _store(self, entries: Entries) -> None:
        digests = [
            blake2b(b"\0".join((entry_id, *fields.values())), digest_size=16).digest()
            for entry_id, fields in entries
        ]
        new = self._context.ledger.sources.new_stream_entries(digests)
        records = (
            (entry[0], record)
            for entry, digest in zip(entries, digests, strict=True)
            if digest in new
            for record in self._records(entry[1])
        )
        matcher = Matcher(self._context)
        for chunk in chunks(records):
            results = matcher.match([record for _, record in chunk])
            for (entry_id, _), result in zip(chunk, results, strict=True):
                if isinstance(result, Rejection):
                    result.cause += f" (entry {entry_id.decode()})"
            answers, rejections = split(results)
            self._intake.accept(SOURCE, answers)
            self._intake.refusals.add(SOURCE, rejections)

    def _records(self, fields: dict[bytes, bytes]) -> Iterable[tuple[int, Annotation] | Rejection]:
        if b"json" in fields:
            return read_stream_entry(fields[b"json"], self._context.reading)
        return [Rejection(0, 'the entry has no field named "json"', repr(fields)[:65_536])]

    def _listen(self) -> None:
        while not self._closing.is_set():
            try:
                self._pass_on(self._read())
                self.fault = None
            except RedisError as error:
                self.fault = str(error)
                self._closing.wait(0.25)

    def _read(self) -> Entries:
        """Wait for one entry, then take as many as fit in memory, judged by the stream's size."""
        block = None if self.has_backlog else _BLOCK_MILLISECONDS
        if not self._redis.xread({self._key: 0}, count=1, block=block):
            return []
        sizes = self._redis.pipeline(transaction=False)
        length, size = sizes.xlen(self._key).memory_usage(self._key).execute()
        count = max(1, min(_MOST_ENTRIES, length * _MOST_BYTES // (size or 1)))
        entries: Any = self._redis.xrange(self._key, count=count)
        self._more_waiting = len(entries) < length
        return list(entries)

    def _pass_on(self, entries: Entries) -> None:
        if not entries:
            if self.has_backlog:
                self.has_backlog = False
                self._context.wake()
            return
        self._committed.clear()
        self._handed = entries
        self._context.wake()
        self._committed.wait()
        self._redis.xdel(self._key, *(entry_id for entry_id, _ in entries))
