"""What has been read from each source, so that reading it again changes nothing."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
from msgspec import Struct

from aldaemon.ledger.database import Tables

AnnotationKey: TypeAlias = tuple[int, str]  # an item and an annotator

_REMEMBERED_STREAM_ENTRIES = 100_000
_FIRST_TOOL_PREFIX = "tool:"


class Signature(Struct, frozen=True, array_like=True):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class Prefix(Struct, frozen=True, array_like=True):
    """A file's first bytes."""

    length: int = 0
    lines: int = 0
    digest: bytes = b""


class Bookmark(Struct):
    signature: Signature
    settled: bool
    read: Prefix = Prefix()
    resumable: bool = False  # if the file only grows, reading can go on after `read`


class ToolSources(NamedTuple):
    """Each tool project that has given answers has sources of its own, one for each item."""

    prefix: str  # of its sources, before the item's id
    has_moved: bool  # it was last reached at another address


class Sources(Tables):
    def bookmarks(self) -> dict[str, Bookmark]:
        stored = self._db.execute("SELECT source, bookmark FROM files")
        return {source: msgspec.json.decode(mark, type=Bookmark) for source, mark in stored}

    def set_bookmark(self, source: str, bookmark: Bookmark) -> None:
        self._db.execute("REPLACE INTO files VALUES (?, ?)", source, msgspec.json.encode(bookmark))

    def seen(self, source: str, items: Iterable[int]) -> dict[AnnotationKey, bytes]:
        sql = "SELECT item, annotator, digests FROM seen WHERE source = ? AND item IN"
        return {(row[0], row[1]): row[2] for row in self._db.among(sql, items, source)}

    def keys(self, source: str) -> list[AnnotationKey]:
        sql = "SELECT item, annotator FROM seen WHERE source = ?"
        return self._db.execute(sql, source).fetchall()

    def forget_seen(self, source: str, keys: Iterable[AnnotationKey]) -> None:
        sql = "DELETE FROM seen WHERE source = ? AND item = ? AND annotator = ?"
        self._db.execute_many(sql, ((source, *key) for key in keys))

    def seen_length(self, source: str) -> int:
        sql = "SELECT total(length(digests)) FROM seen WHERE source = ?"
        return int(self._db.value(sql, source))

    def items(self, source: str) -> set[int]:
        return set(self._db.numbers("SELECT item AS n FROM seen WHERE source = ?", source))

    def share_an_answer(self, one: str, other: str) -> bool:
        sql = """SELECT 1 FROM seen AS a JOIN seen AS b USING (item, annotator, digests)
                 WHERE a.source = ? AND b.source = ?"""
        return bool(self._db.value(sql, one, other))

    def note_version(self, digest: int) -> None:
        self._db.execute("INSERT OR IGNORE INTO file_versions VALUES (?)", digest % 2**63)

    def knows_version(self, digest: int) -> bool:
        return bool(self._db.value("SELECT 1 FROM file_versions WHERE digest = ?", digest % 2**63))

    def sent_before(self, moment: float) -> list[int]:
        return self._db.numbers("SELECT item AS n FROM outstanding WHERE sent < ?", moment)

    def set_seen(self, source: str, digests: Mapping[AnnotationKey, bytes]) -> None:
        rows = ((source, *key, digest) for key, digest in digests.items())
        self._db.execute_many("REPLACE INTO seen VALUES (?, ?, ?, ?)", rows)

    def copy_seen(self, source: str, renamed: str) -> None:
        sql = "REPLACE INTO seen SELECT ?, item, annotator, digests FROM seen WHERE source = ?"
        self._db.execute(sql, renamed, source)

    def move_marked(self, source: str, to: str) -> None:
        """Empty a source, and give another the digests that follow a first byte other than 0."""
        self._db.execute(
            """REPLACE INTO seen SELECT ?, item, annotator, substr(digests, 2) FROM seen
               WHERE source = ? AND substr(digests, 1, 1) != x'00'""",
            *(to, source),
        )
        self._db.execute("DELETE FROM seen WHERE source = ?", source)

    def new_stream_entries(self, digests: Sequence[bytes]) -> set[bytes]:
        """Note these entries as read, and return those that had not been."""
        known = self._db.among("SELECT digest FROM stream_entries WHERE digest IN", digests)
        new = set(digests).difference(digest for (digest,) in known)
        self._db.execute_many("INSERT INTO stream_entries VALUES (NULL, ?)", zip(new))
        newest = self._db.value("SELECT max(number) FROM stream_entries")
        forgotten = newest - _REMEMBERED_STREAM_ENTRIES
        self._db.execute("DELETE FROM stream_entries WHERE number <= ?", forgotten)
        return new

    def enter_connection(self, name: str, address: str, noted: Iterable[str]) -> ToolSources:
        """`noted` are the items that the connection remembers to have had answers for."""
        addresses = self._db.fact("connections", dict[str, str]) or {}
        if not addresses:
            self._adopt_sources(noted)
        before = addresses.get(name)
        if before != address:
            addresses[name] = address
            self._db.set_fact("connections", addresses)
        number = list(addresses).index(name) + 1
        prefix = _FIRST_TOOL_PREFIX if number == 1 else f"tool-{number}:"
        return ToolSources(prefix, before not in (None, address))

    def _adopt_sources(self, noted: Iterable[str]) -> None:
        """Give the single set of tool sources in a format 1 ledger to the first connection.

        It must not retract what another tool said, so the others are forgotten. Their labels stay.
        """
        sql = "SELECT DISTINCT source FROM seen WHERE source >= ?1 AND source < ?1 || x'ff'"
        sources = {source for (source,) in self._db.execute(sql, _FIRST_TOOL_PREFIX)}
        others = sources.difference(_FIRST_TOOL_PREFIX + item for item in noted)
        self._db.execute_many("DELETE FROM seen WHERE source = ?", zip(others))
