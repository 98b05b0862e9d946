"""Storing the inbound stream's entries, each exactly once."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TypeAlias

from aldaemon.formats.annotations import read_stream_entry
from aldaemon.records import Annotation, Rejection
from aldaemon.service.intake import Intake, split
from aldaemon.service.matching import Matcher, chunks

SOURCE = "stream"

Entries: TypeAlias = list[tuple[bytes, dict[bytes, bytes]]]


class StreamIntake:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._context = intake, intake.context
        self._ledger = self._context.ledger

    def store(self, entries: Entries) -> None:
        digests = [
            blake2b(b"\0".join((entry_id, *fields.values())), digest_size=16).digest()
            for entry_id, fields in entries
        ]
        with self._ledger.db.transaction():
            new = self._ledger.sources.new_stream_entries(digests)
            records = (
                (entry_id, record)
                for (entry_id, fields), digest in zip(entries, digests, strict=True)
                if digest in new
                for record in self._records(fields)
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

    def retry_rejected(self) -> None:
        """Try refused annotations again, for their item or label may be known by now."""
        matcher = Matcher(self._context)
        for chunk in chunks(self._ledger.rejections.of(SOURCE)):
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
                    self._ledger.rejections.remove(number)
            self._intake.accept(SOURCE, split(results)[0])

    def _records(self, fields: dict[bytes, bytes]) -> Iterable[tuple[int, Annotation] | Rejection]:
        if b"json" in fields:
            return read_stream_entry(fields[b"json"], self._context.reading)
        return [Rejection(0, 'the entry has no field named "json"', repr(fields)[:65_536])]
