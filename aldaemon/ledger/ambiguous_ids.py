"""Ids that have named two different texts, as happens when a pool file is renumbered."""

from collections.abc import Callable, Iterable

from aldaemon.identity import stable_id
from aldaemon.ledger.database import Tables
from aldaemon.records import Item

_RENUMBERED = ""  # stands for a source, since correcting the file does not undo what people saw


class AmbiguousIds(Tables):
    def among(self, ids: Iterable[str]) -> set[str]:
        if not self._db.value("SELECT 1 FROM ambiguous_ids"):
            return set()
        return {name for (name,) in self._db.among("SELECT id FROM ambiguous_ids WHERE id IN", ids)}

    def note_repeated(self, ids: Iterable[str], source: str) -> None:
        """These stay ambiguous until their file is read again without them."""
        sql = "INSERT OR IGNORE INTO ambiguous_ids VALUES (?, ?, NULL)"
        self._db.execute_many(sql, ((name, source) for name in ids))

    def note_renumbered(self, item_id: str, row: int) -> None:
        self._db.execute("REPLACE INTO ambiguous_ids VALUES (?, ?, ?)", item_id, _RENUMBERED, row)

    def start_reading(self, source: str) -> None:
        self._db.execute("DELETE FROM ambiguous_ids WHERE source = ?", source)

    def forget_meanings(self) -> None:
        """Before the pool file is read again, let each id name the text that it first came with."""
        self._db.execute(
            """UPDATE ambiguous_ids SET row = (SELECT row FROM items WHERE id = ambiguous_ids.id)
               WHERE source = ?""",
            _RENUMBERED,
        )

    def recall_outstanding(self) -> int:
        """Return to the pool the items that are out under an id which no longer names them."""
        return self._db.execute(
            """DELETE FROM outstanding WHERE item IN (
               SELECT item FROM ambiguous_ids JOIN items USING (id))"""
        ).rowcount

    def as_in_pool_file(self) -> Callable[[int, Item], Item]:
        """A function that takes a row and its item, and gives the item its id in the pool file."""
        found = self._db.execute(
            """WITH affected AS (
                   SELECT items.row FROM ambiguous_ids JOIN items USING (id)
                   UNION SELECT row FROM ambiguous_ids WHERE row IS NOT NULL),
               named AS (
                   SELECT row, item FROM contents WHERE row IN affected
                   UNION ALL SELECT row, item FROM twins WHERE row IN affected)
               SELECT row, NULL FROM affected
               UNION ALL SELECT row, id FROM ambiguous_ids WHERE row IS NOT NULL
               UNION ALL SELECT named.row, id FROM named JOIN items USING (item)
               WHERE id NOT IN (SELECT id FROM ambiguous_ids WHERE source = ?)""",
            _RENUMBERED,
        )
        ids: dict[int, list[str]] = {}
        for row, name in found:
            ids.setdefault(row, []).extend([] if name is None else [name])

        def renamed(row: int, item: Item) -> Item:
            if (free := ids.get(row)) is not None:
                made = stable_id(item)
                free.sort(key=lambda name: (name == made, name != item.id))
                item.id = free.pop(0) if free else made
            return item

        return renamed
