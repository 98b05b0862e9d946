"""Read-only questions about labels. SQLite does the counting, which leaves other threads free."""

from collections.abc import Iterator
from typing import NamedTuple

from aldaemon.ledger.database import Tables
from aldaemon.ledger.labels import Amount

_UNRESERVED = "row NOT IN (SELECT row FROM reserved)"


class Work(NamedTuple):
    """The items that one annotator has labelled or skipped, each counted once."""

    annotator: str
    labelled: int
    skipped: int


class PoolCounts(NamedTuple):
    """Distinct contents of the pool, with those set aside for the confidence set."""

    size: int
    unanswered: int
    set_aside_unanswered: int


class Statistics(Tables):
    def label_counts(self) -> dict[str, int]:
        """How often each name is used in the resolved labels: by items, or for spans by spans."""
        sql = """SELECT iif(type = 'object', json_extract(value, '$.label'), value), sum(n)
                 FROM (SELECT label, count(*) AS n FROM resolved GROUP BY label), json_each(label)
                 GROUP BY 1 ORDER BY 2 DESC, 1"""
        return dict(self._db.execute(sql).fetchall())

    def empty_labels(self) -> int:
        """Items whose answer is that no label applies, or that they hold no span."""
        return int(self._db.value("SELECT count(*) FROM resolved WHERE label = '[]'"))

    def work_by_annotator(self) -> list[Work]:
        sql = """SELECT annotator, count(DISTINCT iif(kind = 'label', item, NULL)),
                     count(DISTINCT iif(kind = 'skip', item, NULL))
                 FROM annotations GROUP BY 1 ORDER BY 2 DESC, 1"""
        return [Work(*row) for row in self._db.execute(sql)]

    def shared_items(self, limit: int) -> list[int]:
        """The items that were most recently labelled by more than one annotator."""
        sql = """SELECT item AS n FROM annotations WHERE kind = 'label' GROUP BY item
                 HAVING min(annotator) != max(annotator) ORDER BY max(seq) DESC LIMIT ?"""
        return self._db.numbers(sql, limit)

    def pool_counts(self) -> PoolCounts:
        """Labels that came with their own text use up none of the pool."""
        answered = "SELECT row FROM resolved WHERE label IS NOT NULL OR skipped"
        size, used = self._db.execute(
            f"""SELECT (SELECT coalesce(max(row) + 1, 0) FROM contents)
                - (SELECT count(*) FROM outside),
                (SELECT count(DISTINCT row) FROM ({answered}) WHERE row NOT IN outside)"""
        ).fetchone()
        set_aside = self._db.value(
            f"""SELECT count(*) FROM reserved
                WHERE role = 'confidence' AND row NOT IN outside AND row NOT IN ({answered})"""
        )
        return PoolCounts(size, size - used, set_aside)

    def has_confidence_labels(self) -> bool:
        sql = """SELECT 1 FROM resolved CROSS JOIN reserved USING (row)
                 WHERE label IS NOT NULL AND role = 'confidence' LIMIT 1"""
        return bool(self._db.value(sql))

    def has_more_to_learn(self, seq: int) -> bool:
        """Whether a label outside the audit was given, changed or removed after this annotation."""
        sql = """SELECT 1 FROM resolved WHERE changed > ? AND labelled IS NOT NULL
                 AND row NOT IN (SELECT row FROM reserved WHERE role = 'audit') LIMIT 1"""
        return bool(self._db.value(sql, seq))

    def has_lost_answers(self, seq: int) -> bool:
        """Whether an item's label or skip may have been retracted after this annotation."""
        return bool(
            self._db.value(
                "SELECT 1 FROM resolved WHERE changed > ? AND label IS NULL LIMIT 1", seq
            )
        )

    def revised(self, after: int, labelled_by: int) -> Amount:
        """The training labels given up to `labelled_by` that have changed since `after`."""
        sql = f"""SELECT count(*), total(size) FROM resolved
                  WHERE changed > ? AND changed > labelled AND labelled <= ? AND {_UNRESERVED}"""
        return Amount(*map(int, self._db.execute(sql, after, labelled_by).fetchone()))

    def retracted(self, seq: int) -> int:
        """How many of the training labels given up to this annotation have been retracted since."""
        sql = f"""SELECT count(*) FROM resolved
                  WHERE changed > ?1 AND labelled <= ?1 AND label IS NULL AND {_UNRESERVED}"""
        return int(self._db.value(sql, seq))

    def answers_given(self, item_id: str) -> list[str]:
        """Each answer to this item: a label as JSON, or "skip" or "retract"."""
        sql = "SELECT coalesce(label, kind) FROM annotations JOIN items USING (item) WHERE id = ?"
        return [said for (said,) in self._db.execute(sql, item_id)]

    def latest_batch_events(self) -> Iterator[bytes]:
        """The bodies of the batch events, with the newest first."""
        sql = "SELECT body FROM events WHERE type = 'batch' ORDER BY seq DESC"
        return (body for (body,) in self._db.execute(sql))
