"""Annotations from the inbound stream. An entry is stored once, and only then deleted."""

import threading
import time
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any, TypeAlias

import redis.exceptions
from msgspec.structs import replace
from redis import RedisError

from aldaemon.config.limits import MAX_STREAM_ENTRY_BYTES, MEBIBYTE
from aldaemon.errors import short_repr
from aldaemon.formats.containers import in_mebibytes, rejection
from aldaemon.records import Rejection
from aldaemon.service.intake.storing import (
    Arrival,
    Entry,
    Intake,
    portions,
    split,
    until_too_many_errors,
    weight,
)
from aldaemon.tools.reading import read_stream_entry
from aldaemon.transport.connection import connect

SOURCE = "stream"

# Each entry's id, with its `json` field or the reason why that was not fetched.
Entries: TypeAlias = list[tuple[bytes, bytes | Rejection]]

_MOST_ENTRIES = 5000
_MOST_BYTES = 4 * MEBIBYTE
_BLOCK_SECONDS = 1
_ANSWER_SECONDS = 3
# A huge entry takes the server seconds to measure, and giving up would only start that again.
_FETCH_SECONDS = 30

# Only the server can measure an entry before it is sent. Returns whether more entries wait, then
# each one's id, fault and `json` field. The fault is empty, or `large`, or `=` and a field's name.
_FETCH = """
local reply, start, total = {1}, '-', 0
for count = 1, tonumber(ARGV[1]) do
    local entry = redis.call('XRANGE', KEYS[1], start, '+', 'COUNT', 1)[1]
    if not entry then reply[1] = 0 break end
    local fields, at = entry[2], 1
    while fields[at] and fields[at] ~= 'json' do at = at + 2 end
    local fault, payload = '', fields[at + 1]
    if not payload then
        fault, payload = '=' .. fields[1]:sub(1, 100), fields[2]:sub(1, 65536)
    elseif #payload > tonumber(ARGV[3]) then
        fault, payload = 'large', payload:sub(1, 2000)
    end
    total = total + #payload
    if count > 1 and total > tonumber(ARGV[2]) then break end
    reply[3 * count - 1], reply[3 * count], reply[3 * count + 1] = entry[1], fault, payload
    start = '(' .. entry[1]
end
return reply
"""


class StreamIntake:
    def __init__(self, intake: Intake) -> None:
        self._ledger, self._intake = intake.ledger, intake
        # Whatever waits in the stream was sent after this.
        self._read_until = self._ledger.facts.last_arrival or 0.0

    def store(self, entries: Entries, *, waiting_since: float | None = None) -> None:
        """Entries that waited for the daemon count from when Redis took them, as files do."""
        digests = [_digest(entry_id, payload) for entry_id, payload in entries]
        with self._ledger.transaction():
            new = self._ledger.sources.new_stream_entries(digests)
            records = (
                (entry_id, record)
                for (entry_id, payload), digest in zip(entries, digests, strict=True)
                if digest in new
                for record in self._records(payload)
            )
            matcher, stored = self._intake.matcher(), 0
            arrival, dated = Arrival(0, self._read_until), b""
            for portion in portions(records, lambda pair: weight(pair[1])):
                results = matcher.match([record for _, record in portion])
                for (entry_id, _), result in zip(portion, results, strict=True):
                    if entry_id != dated:
                        arrival, dated = self._arrival(entry_id, arrival, waiting_since), entry_id
                    arrival.date(result)
                    if isinstance(result, Rejection):
                        result.cause = f"{result.cause} (entry {entry_id.decode()})"
                answers, rejections = split(results)
                self._intake.record(SOURCE, answers)
                self._intake.rejections.add(SOURCE, rejections)
                stored += len(answers)
            self._intake.log_stored(SOURCE, stored)
        self._read_until = arrival.at

    def _arrival(self, entry_id: bytes, last: Arrival, waiting_since: float | None) -> Arrival:
        if waiting_since is None:
            return self._intake.arrival()
        taken = max((int(entry_id.partition(b"-")[0]) + 1) / 1000, waiting_since, last.at)
        return self._intake.arrival(taken, taken)

    def retry_rejected(self) -> None:
        """Try rejected annotations again, since their item or label may be known by now."""
        matcher = self._intake.matcher()
        for portion in portions(self._ledger.rejections.of(SOURCE), lambda one: len(one[1].record)):
            numbers, entries = [], []
            for number, rejected in portion:
                if not rejected.record.startswith("{"):
                    continue
                parsed = list(read_stream_entry(rejected.record.encode(), self._intake.options))
                if len(parsed) == 1 and not isinstance(entry := parsed[0], Rejection):
                    # Its first arrival counts, so that it undoes no later correction.
                    entry[1].at = min(entry[1].at or rejected.at, rejected.at)
                    numbers.append(number)
                    entries.append(entry)
            results = matcher.match(entries)
            for number, result in zip(numbers, results, strict=True):
                if not isinstance(result, Rejection):
                    self._ledger.rejections.remove(number)
            self._intake.record(SOURCE, answers := split(results)[0])
            self._intake.log_stored(SOURCE, len(answers))

    def _records(self, payload: bytes | Rejection) -> Iterable[Entry]:
        if isinstance(payload, Rejection):
            return [replace(payload)]  # a copy, since `store` may have to start again
        return until_too_many_errors(read_stream_entry(payload, self._intake.options))


def _digest(entry_id: bytes, payload: bytes | Rejection) -> bytes:
    digest = blake2b(entry_id + b"\0", digest_size=16)
    digest.update(payload.record.encode() if isinstance(payload, Rejection) else payload)
    return digest.digest()


class StreamInbox:
    """A thread waits on Redis and hands entries to the main loop, which alone writes the ledger."""

    def __init__(self, stream: StreamIntake, url: str, key: str, wake: Callable[[], None]) -> None:
        self._stream, self._redis = stream, connect(url, _FETCH_SECONDS)
        self._blocking_reader: Any = self._redis.connection_pool.make_connection()
        self._key, self._wake = key, wake
        self._handed: Entries | None = None
        self._more_waiting = False
        # When the stream was last read to its end: before the latest fetch, and by now.
        self._waiting_since = self._drained = 0.0
        self._committed = threading.Event()
        self._closing = threading.Event()
        self.has_backlog = True
        self.fault: str | None = None
        threading.Thread(target=self._listen, name="stream", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def step(self) -> None:
        if self._handed is not None:
            # Redis may have another clock, so its times are used only if the daemon was held up.
            is_late = time.time() - self._waiting_since > 1.5 * _BLOCK_SECONDS
            self._stream.store(self._handed, waiting_since=self._waiting_since if is_late else None)
            self.has_backlog, self._handed = self._more_waiting, None
            self._committed.set()

    def retry_rejected(self) -> None:
        self._stream.retry_rejected()

    def _listen(self) -> None:
        while not self._closing.is_set():
            try:
                self._pass_on(self._fetch() if self.has_backlog else self._wait_and_fetch())
                self.fault = None
            except RedisError as error:
                self._blocking_reader.disconnect()
                self.fault = self.fault or str(error)
                self._closing.wait(0.25)

    def _wait_and_fetch(self) -> Entries:
        """A blocking read sends its entry whatever the size, so its reply serves only to wake."""
        block = _BLOCK_SECONDS * 1000
        self._blocking_reader.send_command(
            "XREAD", "COUNT", 1, "BLOCK", block, "STREAMS", self._key, 0
        )
        if not self._blocking_reader.can_read(_BLOCK_SECONDS + _ANSWER_SECONDS):
            raise redis.exceptions.TimeoutError("Redis does not answer")
        entries = self._fetch()
        if entries and (isinstance(first := entries[0][1], Rejection) or len(first) > MEBIBYTE):
            self._blocking_reader.disconnect()
        else:
            self._blocking_reader.read_response()
        return entries

    def _fetch(self) -> Entries:
        limits: Any = (_MOST_ENTRIES, _MOST_BYTES, MAX_STREAM_ENTRY_BYTES)
        asked = time.time()
        reply: Any = self._redis.eval_ro(_FETCH, 1, self._key, *limits)
        self._more_waiting, self._waiting_since = bool(reply[0]), self._drained
        if not self._more_waiting:
            self._drained = asked
        return [
            (entry_id, _rejection(fault, payload) if fault else payload)
            for entry_id, fault, payload in zip(reply[1::3], reply[2::3], reply[3::3], strict=True)
        ]

    def _pass_on(self, entries: Entries) -> None:
        if not entries:
            if self.has_backlog:
                self.has_backlog = False
                self._wake()
            return
        self._committed.clear()
        self._handed = entries
        self._wake()
        self._committed.wait()
        self._redis.xdel(self._key, *(entry_id for entry_id, _ in entries))


def _rejection(fault: bytes, start: bytes) -> Rejection:
    record = start.decode(errors="replace")
    if fault == b"large":
        limit = in_mebibytes(MAX_STREAM_ENTRY_BYTES)
        return rejection(0, f"the entry is larger than the limit of {limit}", f"{record}…")
    name = short_repr(fault[1:].decode(errors="replace"))
    cause = f'the entry has no field named "json", but one named {name}'
    return rejection(0, cause, f"{name}: {record}")
