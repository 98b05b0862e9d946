"""Storing the inbound stream's entries, each exactly once."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TypeAlias

from msgspec.structs import replace

from aldaemon.ledger import Ledger
from aldaemon.records import Rejection
from aldaemon.service.intake.portions import Entry, portions, until_hopeless, weight
from aldaemon.service.intake.storing import Arrival, Intake, split
from aldaemon.tools.reading import read_stream_entry

SOURCE = "stream"

# Each entry's id, with its `json` field or the reason why that was not fetched.
Entries: TypeAlias = list[tuple[bytes, bytes | Rejection]]


class StreamIntake:
    def __init__(self, ledger: Ledger, intake: Intake) -> None:
        self._ledger, self._intake = ledger, intake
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
            self._intake.announce(SOURCE, stored)
        self._read_until = arrival.at

    def _arrival(self, entry_id: bytes, last: Arrival, waiting_since: float | None) -> Arrival:
        if waiting_since is None:
            return self._intake.arrival()
        taken = max((int(entry_id.partition(b"-")[0]) + 1) / 1000, waiting_since, last.at)
        return self._intake.arrival(taken, taken)

    def retry_rejected(self) -> None:
        """Try refused annotations again, for their item or label may be known by now."""
        matcher = self._intake.matcher()
        for portion in portions(self._ledger.rejections.of(SOURCE), lambda one: len(one[1].record)):
            numbers, entries = [], []
            for number, refused in portion:
                if not refused.record.startswith("{"):
                    continue
                parsed = list(read_stream_entry(refused.record.encode(), self._intake.options))
                if len(parsed) == 1 and not isinstance(entry := parsed[0], Rejection):
                    # Its first arrival counts, so that it undoes no later correction.
                    entry[1].at = min(entry[1].at or refused.at, refused.at)
                    numbers.append(number)
                    entries.append(entry)
            results = matcher.match(entries)
            for number, result in zip(numbers, results, strict=True):
                if not isinstance(result, Rejection):
                    self._ledger.rejections.remove(number)
            self._intake.accept(SOURCE, split(results)[0])

    def _records(self, payload: bytes | Rejection) -> Iterable[Entry]:
        if isinstance(payload, Rejection):
            return [replace(payload)]  # a copy, since `store` may have to start again
        return until_hopeless(read_stream_entry(payload, self._intake.options))


def _digest(entry_id: bytes, payload: bytes | Rejection) -> bytes:
    digest = blake2b(entry_id + b"\0", digest_size=16)
    digest.update(payload.record.encode() if isinstance(payload, Rejection) else payload)
    return digest.digest()
