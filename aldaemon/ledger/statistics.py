"""Read-only questions for reports. SQLite does the counting, which leaves other threads free."""

from typing import NamedTuple

from aldaemon.ledger.database import Database


class Work(NamedTuple):
    """The items that one annotator has labelled or skipped, each counted once."""

    annotator: str
    labelled: int
    skipped: int


def label_counts(db: Database) -> dict[str, int]:
    """How often each name is used in the resolved labels: by items, or for spans by spans."""
    sql = """SELECT iif(type = 'object', json_extract(value, '$.label'), value), sum(n)
             FROM (SELECT label, count(*) AS n FROM resolved GROUP BY label), json_each(label)
             GROUP BY 1 ORDER BY 2 DESC, 1"""
    return dict(db.execute(sql).fetchall())


def empty_labels(db: Database) -> int:
    """Items whose answer is that no label applies, or that they hold no span."""
    return int(db.value("SELECT count(*) FROM resolved WHERE label = '[]'"))


def work_by_annotator(db: Database) -> list[Work]:
    sql = """SELECT annotator, count(DISTINCT iif(kind = 'label', item, NULL)),
                 count(DISTINCT iif(kind = 'skip', item, NULL))
             FROM annotations GROUP BY 1 ORDER BY 2 DESC, 1"""
    return [Work(*row) for row in db.execute(sql)]


def shared_items(db: Database, limit: int) -> list[int]:
    """The items most lately labelled by more than one annotator."""
    sql = """SELECT item AS n FROM annotations WHERE kind = 'label' GROUP BY item
             HAVING min(annotator) != max(annotator) ORDER BY max(seq) DESC LIMIT ?"""
    return db.numbers(sql, limit)


def answered_in_pool(db: Database) -> int:
    """Labels that came with their own text, or for the confidence set, use up none of the pool."""
    sql = """SELECT count(DISTINCT row) FROM resolved WHERE (label IS NOT NULL OR skipped)
             AND row NOT IN outside
             AND row NOT IN (SELECT row FROM reserved WHERE role = 'confidence')"""
    return int(db.value(sql))
