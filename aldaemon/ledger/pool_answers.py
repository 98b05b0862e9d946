"""The items for which the pool file itself holds an answer."""

from collections.abc import Iterable
from typing import NamedTuple

from aldaemon.ledger.database import Tables


class Uncounted(NamedTuple):
    items: int
    field: str
    pool: str


class PoolAnswers(Tables):
    def clear(self) -> None:
        self._db.execute("DELETE FROM pool_answers")
        self._db.set_fact("pool_answers", None)

    def add(self, items: Iterable[int], field: str, pool: str) -> None:
        sql = "INSERT OR IGNORE INTO pool_answers VALUES (?)"
        added = self._db.connection.executemany(sql, zip(items)).rowcount
        held = self._db.fact("pool_answers", Uncounted) or Uncounted(0, field, pool)
        self._db.set_fact("pool_answers", held._replace(items=held.items + added))

    def uncounted(self) -> Uncounted | None:
        """Those that have had no annotation yet, if there are any."""
        if (held := self._db.fact("pool_answers", Uncounted)) is None:
            return None
        answered = self._db.value(
            "SELECT count(*) FROM resolved CROSS JOIN pool_answers USING (item)"
        )
        return held._replace(items=held.items - answered) if held.items > answered else None
