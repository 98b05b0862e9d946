"""Items, their distinct contents, and the rows that are set aside."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.identity import (
    content_digest,
    has_the_same_words,
    is_exactly_the_same,
    looks_the_same,
    stable_id,
)
from aldaemon.ledger.ambiguous_ids import AmbiguousIds
from aldaemon.ledger.database import Tables
from aldaemon.ledger.facts import Facts
from aldaemon.records import Annotation, Item

Role: TypeAlias = Literal["confidence", "audit"]

decode_item = msgspec.json.Decoder(Item).decode
_encode = msgspec.json.Encoder().encode
_STORED = "items.item, items.row, body"
_MOST_COMPARED = 50  # one short text may fill much of a pool, so few of its items are compared


class StoredItem(NamedTuple):
    number: int
    row: int
    body: bytes

    @property
    def item(self) -> Item:
        return decode_item(self.body)


class Added(Struct):
    rows: int  # contents that are new to the pool
    clashes: list[int]  # positions of the items whose id already names another content
    numbers: list[int]  # for each position, the item that has its id


class Items(Tables):
    def row_count(self) -> int:
        return int(self._db.value("SELECT coalesce(max(row) + 1, 0) FROM contents"))

    def last_number(self) -> int:
        return int(self._db.value("SELECT coalesce(max(item), 0) FROM items"))

    def pool_size(self) -> int:
        """Distinct contents that could ever be sent."""
        never = "SELECT row FROM outside UNION SELECT row FROM reserved WHERE role = 'confidence'"
        return self.row_count() - int(self._db.value(f"SELECT count(*) FROM ({never})"))

    def add(self, items: Sequence[Item], *, in_pool: bool) -> Added:
        """Store the items whose id is new. Adding the same items again changes nothing."""
        # Items that share a row share their label, so span offsets must be valid in each.
        same = is_exactly_the_same if Facts(self._db).task == "spans" else looks_the_same
        named: dict[str, tuple[int, int, bytes]] = {**self.by_id([item.id for item in items])}
        digests = [content_digest(item) or 0 for item in items]
        holders = self._holders(
            digest for item, digest in zip(items, digests, strict=True) if item.id not in named
        )
        first_row = self.row_count()
        number = self.last_number()
        contents: list[tuple[int, int]] = []
        added = Added(0, [], [])
        new_digests, stored, twins, known_rows = [], [], [], []
        for position, (item, digest) in enumerate(zip(items, digests, strict=True)):
            body = _encode(item)
            if held := named.get(item.id):
                added.numbers.append(held[0])
                if held[2] == body or looks_the_same(decode_item(held[2]), item):
                    known_rows.append(held[1])
                else:
                    added.clashes.append(position)
                continue
            number += 1
            for row, other in holders.get(digest, ()):
                if same(item, other):
                    twins.append((row, number))
                    known_rows.append(row)
                    break
            else:
                row = first_row + len(contents)
                holders.setdefault(digest, []).append((row, item))
                contents.append((row, number))
                new_digests.append((digest, row))
            named[item.id] = (number, row, body)
            added.numbers.append(number)
            stored.append((number, item.id, row, body))
        self._db.insert("contents", contents)
        self._db.insert("digests", sorted(new_digests))
        self._db.insert("items", stored)
        self._db.insert("twins", twins)
        if in_pool:
            joined = list(self._db.among("SELECT row FROM outside WHERE row IN", set(known_rows)))
            self._db.execute_many("DELETE FROM outside WHERE row = ?", joined)
            added.rows = len(contents) + len(joined)
        else:
            self._db.insert("outside", [content[:1] for content in contents])
        return added

    def _holders(self, digests: Iterable[int]) -> dict[int, list[tuple[int, Item]]]:
        sql = """SELECT digest, digests.row, body FROM digests JOIN contents USING (row)
                 JOIN items USING (item) WHERE digest IN"""
        holders: dict[int, list[tuple[int, Item]]] = {}
        # Sorting means that each page of a large index is read only once.
        for digest, row, body in self._db.among(sql, sorted(set(digests))):
            holders.setdefault(digest, []).append((row, decode_item(body)))
        return holders

    def under_stable_id(self, item: Item, *, in_pool: bool) -> tuple[StoredItem, int]:
        """The item under the id that its content makes, and how many rows the pool has gained."""
        item = replace(item, id=stable_id(item))
        added = self.add([item], in_pool=in_pool)
        if added.clashes:
            item.id += f"-{added.numbers[0]}"
            added = self.add([item], in_pool=in_pool)
        return self.by_id([item.id])[item.id], added.rows

    def rewrite(self, number: int, item: Item) -> None:
        """Change an item's id or other fields. Its content must stay."""
        sql = "UPDATE items SET id = ?, body = ? WHERE item = ?"
        self._db.execute(sql, item.id, _encode(item), number)

    def withdraw(self, stored: StoredItem) -> None:
        """Free an item's id, and never send its content unless another item has that too."""
        item = stored.item
        item.id = f"{stable_id(item)}-{stored.number}"
        self.rewrite(stored.number, item)
        self._db.execute("DELETE FROM outstanding WHERE item = ?", stored.number)
        self._db.execute("DELETE FROM twins WHERE row = ? AND item = ?", stored.row, stored.number)
        if [one.number for one in self.sharing(stored.row)] == [stored.number]:
            self._db.execute("INSERT OR IGNORE INTO outside VALUES (?)", stored.row)
            self._db.execute("DELETE FROM reserved WHERE row = ?", stored.row)

    def by_id(self, ids: Iterable[str]) -> dict[str, StoredItem]:
        found = self._db.among(f"SELECT id, {_STORED} FROM items WHERE id IN", ids)
        return {row[0]: StoredItem(*row[1:]) for row in found}

    def with_id(self, item_id: str) -> Item | None:
        stored = self.by_id([item_id]).get(item_id)
        return stored.item if stored else None

    def with_content(self, annotation: Annotation) -> list[Item]:
        return [stored.item for row in self.rows_with(annotation) for stored in self.sharing(row)]

    def rows_with(self, record: Item | Annotation) -> list[int]:
        """The rows that have this content exactly or, failing that, in another spelling."""
        if (digest := content_digest(record)) is None:
            return []
        holders = self._holders([digest]).get(digest, ())
        for same in (is_exactly_the_same, looks_the_same, has_the_same_words):
            if rows := [row for row, item in holders if same(record, item)]:
                return rows
        return []

    def sharing(self, row: int) -> list[StoredItem]:
        """The first items of a row, of which those that have been answered come first."""
        sql = f"""SELECT {_STORED} FROM items LEFT JOIN resolved USING (item) WHERE item IN (
                      SELECT item FROM contents WHERE row = ?1 UNION ALL
                      SELECT * FROM (SELECT item FROM twins WHERE row = ?1 LIMIT {_MOST_COMPARED}))
                  ORDER BY resolved.item IS NULL, item"""
        return [StoredItem(*one) for one in self._db.execute(sql, row)]

    def at_rows(self, rows: Sequence[int]) -> list[StoredItem]:
        sql = f"SELECT {_STORED} FROM contents JOIN items USING (item) WHERE contents.row IN"
        found = {row[1]: StoredItem(*row) for row in self._db.among(sql, rows)}
        return [found[row] for row in rows]

    def first(self) -> Item | None:
        """The item whose kind of content every other must share."""
        return self.at_rows([0])[0].item if self.row_count() else None

    def bodies(self, start: int, stop: int) -> list[bytes]:
        sql = """SELECT body FROM contents JOIN items USING (item)
                 WHERE contents.row >= ? AND contents.row < ? ORDER BY contents.row"""
        return [body for (body,) in self._db.execute(sql, start, stop)]

    def unlabelled(self) -> Iterator[Item]:
        """Every pool item without a label of its own, with duplicates and the confidence set."""
        sql = """SELECT row, body FROM items WHERE row NOT IN outside
                 AND item NOT IN (SELECT item FROM resolved WHERE label IS NOT NULL)"""
        renamed = AmbiguousIds(self._db).as_in_pool_file()
        return (renamed(row, decode_item(body)) for row, body in self._db.execute(sql))

    def reserve(self, rows: Sequence[int], role: Role) -> None:
        """The order is kept, because audit items are sent in it."""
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
        """The rows that may not be picked, apart from the confidence set. Some may come twice."""
        return self._db.numbers(
            """SELECT row AS n FROM resolved WHERE label IS NOT NULL OR skipped
               UNION ALL SELECT row FROM outstanding UNION ALL SELECT row FROM outside
               UNION ALL SELECT row FROM reserved WHERE role = 'audit'"""
        )
