"""Items that have been sent and not yet answered."""

from collections.abc import Sequence

import msgspec

from aldaemon.ledger.database import Tables
from aldaemon.ledger.items import StoredItem, decode_item
from aldaemon.ledger.labels import Amount
from aldaemon.records import Label, Offer

_decode_suggestion = msgspec.json.Decoder(Label | None).decode
# An item that is out for review neither fills a batch nor holds up a round or a stop.
_AWAITED = "purpose != 'review'"


class Outstanding(Tables):
    def send(self, batch: Sequence[tuple[StoredItem, Offer, int]], now: float) -> None:
        """Each entry is an item, its offer and its size."""
        self._db.execute_many(
            "INSERT INTO outstanding VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    *(stored.row, stored.number, offer.round, rank, offer.purpose),
                    *(msgspec.json.encode(offer.suggestion), offer.confidence, size, now),
                )
                for rank, (stored, offer, size) in enumerate(batch)
            ),
        )

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM outstanding"))

    def awaited(self, since_round: int = 0) -> Amount:
        sql = f"SELECT count(*), total(size) FROM outstanding WHERE {_AWAITED} AND round >= ?"
        return Amount(*map(int, self._db.execute(sql, since_round).fetchone()))

    def offers(self, since_round: int = 0) -> list[Offer]:
        """The oldest batch comes first, and within a batch the most useful item."""
        sql = """SELECT body, round, suggestion, confidence, purpose FROM outstanding
                 JOIN items USING (item) WHERE round >= ? ORDER BY round, rank"""
        return [
            Offer(decode_item(body), number, _decode_suggestion(suggestion), confidence, purpose)
            for body, number, suggestion, confidence, purpose in self._db.execute(sql, since_round)
        ]

    def oldest_sent(self) -> float | None:
        oldest: float | None = self._db.value("SELECT min(sent) FROM outstanding")
        return oldest

    def expire(self, sent_before: float) -> int:
        return self._db.execute("DELETE FROM outstanding WHERE sent <= ?", sent_before).rowcount

    def close_review(self, item_id: str, through_round: int) -> None:
        self._db.execute(
            """DELETE FROM outstanding WHERE purpose = 'review' AND round <= ?
               AND item = (SELECT item FROM items WHERE id = ?)""",
            *(through_round, item_id),
        )

    def rows(self) -> list[int]:
        return self._db.numbers("SELECT row AS n FROM outstanding")

    def rounds(self) -> set[int]:
        return set(self._db.numbers("SELECT DISTINCT round AS n FROM outstanding"))

    def taken(self, rows: Sequence[int]) -> set[int]:
        """Those of these rows that are outstanding, labelled or skipped by now."""
        answered = "SELECT row FROM resolved WHERE (label IS NOT NULL OR skipped) AND row IN"
        return {row for (row,) in self._db.among(answered, rows)} | set(self.rows())
