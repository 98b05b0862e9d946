"""Records that were rejected and have not been corrected."""

from collections.abc import Collection, Iterator
from hashlib import blake2b
from typing import NamedTuple

from aldaemon.ledger.database import Tables
from aldaemon.records import Rejection

KEPT_REJECTIONS = 200_000
# A long record counts as several, which bounds the total size of those that are kept.
_CHARACTERS_FOR_EACH = 1000


class RejectedRecord(NamedTuple):
    source: str
    line: int
    cause: str
    record: str
    at: float


def rejection_digest(rejection: Rejection) -> bytes:
    text = f"{rejection.line}\0{rejection.cause}\0{rejection.record}"
    return blake2b(text.encode(), digest_size=8).digest()


class Rejections(Tables):
    def add(self, source: str, rejection: Rejection, now: float) -> bool:
        """Store a rejection, and tell whether it is new."""
        added = self._db.execute(
            """INSERT OR IGNORE INTO rejections VALUES (
               (SELECT coalesce(max(number), 0) FROM rejections) + ?, ?, ?, ?, ?, ?, ?)""",
            1 + len(rejection.record) // _CHARACTERS_FOR_EACH,
            *(source, rejection_digest(rejection)),
            *(rejection.line, rejection.cause, rejection.record, rejection.arrived or now),
        )
        if added.rowcount and added.lastrowid and added.lastrowid > KEPT_REJECTIONS:
            oldest_kept = added.lastrowid - KEPT_REJECTIONS
            self._db.execute("DELETE FROM rejections WHERE number <= ?", oldest_kept)
        return bool(added.rowcount)

    def times(self, source: str) -> dict[int, dict[int, float]]:
        """When each record was rejected, by its line and then by the `hash()` of its text."""
        times: dict[int, dict[int, float]] = {}
        sql = "SELECT line, record, at FROM rejections WHERE source = ?"
        for line, record, at in self._db.execute(sql, source):
            times.setdefault(line, {})[hash(record)] = at
        return times

    def clear(self, source: str, keep: Collection[bytes] = (), after_line: int = 0) -> None:
        """Forget a source's rejections past a line, and those of the source as a whole."""
        sql = "SELECT number, digest FROM rejections WHERE source = ? AND (line > ? OR line = 0)"
        found = self._db.execute(sql, source, after_line).fetchall()
        corrected = ((number,) for number, digest in found if digest not in keep)
        self._db.execute_many("DELETE FROM rejections WHERE number = ?", corrected)

    def move(self, source: str, renamed: str) -> None:
        self._db.execute(
            "UPDATE OR IGNORE rejections SET source = ? WHERE source = ?", renamed, source
        )

    def remove(self, number: int) -> None:
        self._db.execute("DELETE FROM rejections WHERE number = ?", number)

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM rejections"))

    def sources(self, prefix: str) -> list[str]:
        sql = "SELECT DISTINCT source FROM rejections WHERE source >= ?1 AND source < ?1 || x'ff'"
        return [source for (source,) in self._db.execute(sql, prefix)]

    def of(self, source: str) -> Iterator[tuple[int, RejectedRecord]]:
        """They come in order of arrival, and may be removed during the iteration."""
        sql = "SELECT source, line, cause, record, at FROM rejections WHERE number = ?"
        numbers = self._db.numbers("SELECT number AS n FROM rejections WHERE source = ?", source)
        return ((n, RejectedRecord(*self._db.execute(sql, n).fetchone())) for n in sorted(numbers))

    def newest(self, limit: int = -1) -> Iterator[RejectedRecord]:
        sql = "SELECT source, line, cause, record, at FROM rejections ORDER BY number DESC LIMIT ?"
        return (RejectedRecord(*row) for row in self._db.execute(sql, limit))
