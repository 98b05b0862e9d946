"""Items, their distinct contents, and the rows that are set aside."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct

from aldaemon.identity import content_digest
from aldaemon.ledger.database import Database
from aldaemon.records import Annotation, Item

Role: TypeAlias = Literal["confidence", "audit"]

decode_item = msgspec.json.Decoder(Item).decode
_encode = msgspec.json.Encoder().encode
_STORED = "items.item, items.row, body"


class Stored(NamedTuple):
    number: int
    row: int
    body: bytes

    @property
    def item(self) -> Item:
        return decode_item(self.body)


class Added(Struct):
    rows: int  # contents that are new to the pool
    clashes: list[int]  # positions of the items whose id already names another content


class Items:
    def __init__(self, database: Database) -> None:
        self._db = database

    def row_count(self) -> int:
        return int(self._db.value("SELECT coalesce(max(row) + 1, 0) FROM contents"))

    def pool_size(self) -> int:
        """Distinct contents that could ever be sent."""
        never = "SELECT row FROM outside UNION SELECT row FROM reserved WHERE role = 'confidence'"
        return self.row_count() - int(self._db.value(f"SELECT count(*) FROM ({never})"))

    def add(self, items: Sequence[Item], *, in_pool: bool) -> Added:
        """Store the items whose id is new. Adding the same items again changes nothing."""
        digests = [content_digest(item) or 0 for item in items]
        row_of_id = dict(
            self._db.among("SELECT id, row FROM items WHERE id IN", [i.id for i in items])
        )
        # In order, so that each page of a large index is visited once.
        row_of = dict(
            self._db.among("SELECT digest, row FROM digests WHERE digest IN", sorted(digests))
        )
        known_rows = list(row_of.values())
        first_row = self.row_count()
        number = self._db.value("SELECT coalesce(max(item), 0) FROM items")
        contents: list[tuple[int, int]] = []
        new_digests, stored, clashes = [], [], []
        for position, (item, digest) in enumerate(zip(items, digests, strict=True)):
            row = row_of.get(digest)
            if item.id in row_of_id:
                if row_of_id[item.id] != row:
                    clashes.append(position)
                continue
            number += 1
            if row is None:
                row = row_of[digest] = first_row + len(contents)
                contents.append((row, number))
                new_digests.append(digest)
            row_of_id[item.id] = row
            stored.append((number, item.id, row, _encode(item)))
        self._db.insert("contents", contents)
        self._db.insert("digests", [(digest, row_of[digest]) for digest in sorted(new_digests)])
        self._db.insert("items", stored)
        if not in_pool:
            self._db.insert("outside", [content[:1] for content in contents])
            return Added(0, clashes)
        joined = list(self._db.among("SELECT row FROM outside WHERE row IN", known_rows))
        self._db.execute_many("DELETE FROM outside WHERE row = ?", joined)
        return Added(len(contents) + len(joined), clashes)

    def by_id(self, ids: Iterable[str]) -> dict[str, Stored]:
        found = self._db.among(f"SELECT id, {_STORED} FROM items WHERE id IN", ids)
        return {row[0]: Stored(*row[1:]) for row in found}

    def with_id(self, item_id: str) -> Item | None:
        stored = self.by_id([item_id]).get(item_id)
        return stored.item if stored else None

    def with_content(self, annotation: Annotation) -> list[Item]:
        stored = self.with_digest(content_digest(annotation) or 0)
        return [stored.item] if stored else []

    def with_digest(self, digest: int) -> Stored | None:
        row = self._db.value("SELECT row FROM digests WHERE digest = ?", digest)
        return None if row is None else self.at_rows([row])[0]

    def at_rows(self, rows: Sequence[int]) -> list[Stored]:
        sql = f"SELECT {_STORED} FROM contents JOIN items USING (item) WHERE contents.row IN"
        found = {row[1]: Stored(*row) for row in self._db.among(sql, rows)}
        return [found[row] for row in rows]

    def bodies(self, start: int, stop: int) -> list[bytes]:
        sql = """SELECT body FROM contents JOIN items USING (item)
                 WHERE contents.row >= ? AND contents.row < ? ORDER BY contents.row"""
        return [body for (body,) in self._db.execute(sql, start, stop)]

    def unlabelled(self) -> Iterator[Item]:
        """Every pool item without a label of its own, twins and the confidence set included."""
        sql = """SELECT body FROM items WHERE row NOT IN outside
                 AND item NOT IN (SELECT item FROM resolved WHERE label IS NOT NULL)"""
        return (decode_item(body) for (body,) in self._db.execute(sql))

    def reserve(self, rows: Sequence[int], role: Role) -> None:
        """The order is kept: audit items go out in it."""
        first = len(self.reserved(role))
        ranked = ((row, role, rank) for rank, row in enumerate(rows, first))
        self._db.execute_many("INSERT OR IGNORE INTO reserved VALUES (?, ?, ?)", ranked)

    def release(self, role: Role) -> None:
        self._db.execute("DELETE FROM reserved WHERE role = ?", role)

    def reserved(self, role: Role) -> list[int]:
        return self._db.numbers("SELECT row AS n FROM reserved WHERE role = ? ORDER BY row", role)

    def audit_waiting(self) -> list[int]:
        """Audit rows that are neither answered nor outstanding, in the order they were drawn."""
        return self._db.numbers(
            """SELECT row AS n FROM reserved WHERE role = 'audit'
               AND row NOT IN (SELECT row FROM outstanding) AND NOT EXISTS (
                   SELECT 1 FROM resolved
                   WHERE resolved.row = reserved.row AND (label IS NOT NULL OR skipped))
               ORDER BY rank"""
        )

    def withheld(self) -> list[int]:
        """Rows that selection may not pick, the confidence set aside. Some may come twice."""
        return self._db.numbers(
            """SELECT row AS n FROM resolved WHERE label IS NOT NULL OR skipped
               UNION ALL SELECT row FROM outstanding UNION ALL SELECT row FROM outside
               UNION ALL SELECT row FROM reserved WHERE role = 'audit'"""
        )
