"""Annotations as they came, and the labels that they resolve to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct

from aldaemon.learning.plan import Labelled
from aldaemon.ledger.database import Database
from aldaemon.ledger.items import decode_item
from aldaemon.records import Item, Label

Kind: TypeAlias = Literal["label", "skip", "retract"]
Vote: TypeAlias = Callable[[Sequence[Label]], Label]

decode_label: Callable[[str], Label] = msgspec.json.Decoder(Label).decode
_TRAINED_ON = "label IS NOT NULL AND row NOT IN (SELECT row FROM reserved)"


class Answer(Struct, gc=False):
    """An annotation that has been matched to its item and checked."""

    item: int
    row: int
    size: int
    annotator: str
    kind: Kind
    label: str | None  # JSON, in the task's canonical form
    at: float | None


class Amount(NamedTuple):
    items: int
    size: int


class Standing(NamedTuple):
    """Each annotator's present word on one item. Labels are oldest first."""

    labels: dict[str, str]
    skipped: bool


def standing(history: Iterable[tuple[str, Kind, str | None]]) -> Standing:
    """Replay one item's (annotator, kind, label) in order of time."""
    labels: dict[str, str] = {}
    skippers = set()
    for annotator, kind, label in history:
        if kind == "skip":
            skippers.add(annotator)
            continue
        labels.pop(annotator, None)
        skippers.discard(annotator)
        if label is not None:
            labels[annotator] = label
    return Standing(labels, bool(skippers) and not labels)


class Labels:
    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, answers: Sequence[Answer], source: str, now: float, vote: Vote) -> None:
        """Append the answers, resolve their items afresh, and close what they answer."""
        # Arrival never runs backwards, even if the clock does.
        arrival = max(now, self._db.fact("last_arrival", float) or 0)
        self._db.set_fact("last_arrival", arrival)
        self._db.execute_many(
            "INSERT INTO annotations VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (
                (a.item, a.annotator, a.kind, a.label, arrival if a.at is None else a.at, source)
                for a in answers
            ),
        )
        touched, seq = {answer.item: answer for answer in answers}, self.last_seq()
        spoken_for = {answer.item for answer in answers if answer.kind != "retract"}
        rows, answered = [], []
        for item, (labels, skipped) in self.standings(touched).items():
            said, answer = list(labels.values()), touched[item]
            disputed = len(set(said)) > 1
            label = said[0] if said else None
            if disputed:
                label = msgspec.json.encode(vote([decode_label(one) for one in said])).decode()
            rows.append((item, answer.row, label, skipped, disputed, answer.size, seq))
            if (said or skipped) and item in spoken_for:
                answered.append((answer.row,))
        self._db.execute_many(
            """INSERT INTO resolved VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?3 IS NULL, NULL, ?7))
               ON CONFLICT (item) DO UPDATE SET label = ?3, skipped = ?4, disputed = ?5,
                   changed = iif(label IS ?3 AND skipped = ?4, changed, ?7),
                   labelled = coalesce(labelled, excluded.labelled)""",
            rows,
        )
        self._db.execute_many("DELETE FROM outstanding WHERE row = ?", answered)

    def standings(self, items: Iterable[int]) -> dict[int, Standing]:
        histories: dict[int, list[Any]] = defaultdict(list)
        sql = "SELECT item, at, seq, annotator, kind, label FROM annotations WHERE item IN"
        for row in sorted(self._db.among(sql, items)):
            histories[row[0]].append(row[3:])
        return {item: standing(history) for item, history in histories.items()}

    def latest_time(self, item: int, annotator: str, source: str) -> float | None:
        sql = "SELECT max(at) FROM annotations WHERE item = ? AND annotator = ? AND source = ?"
        latest: float | None = self._db.value(sql, item, annotator, source)
        return latest

    def last_seq(self) -> int:
        return int(self._db.value("SELECT coalesce(max(seq), 0) FROM annotations"))

    def count(self) -> int:
        return int(self._db.value("SELECT count(label) FROM resolved"))

    def skipped_count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM resolved WHERE skipped"))

    def answered_since(self, seq: int) -> Amount:
        sql = "SELECT count(*), total(size) FROM resolved WHERE changed > ?"
        return Amount(*map(int, self._db.execute(sql, seq).fetchone()))

    def training(self, since: int = 0) -> tuple[Labelled, Amount]:
        """The labels to train on, by row; with `since`, those of items first labelled after it."""
        recent = f"AND changed > {since:d} AND labelled > {since:d}" if since else ""
        return self._labelled(f"{_TRAINED_ON} {recent}")

    def outside_audit(self) -> tuple[Labelled, Amount]:
        """The labels to train on, with those of the confidence set."""
        audit = "SELECT row FROM reserved WHERE role = 'audit'"
        return self._labelled(f"label IS NOT NULL AND row NOT IN ({audit})")

    def last_change(self) -> int:
        """The last annotation that changed what an item resolves to."""
        return int(self._db.value("SELECT coalesce(max(changed), 0) FROM resolved"))

    def audited(self) -> Labelled:
        audit = "row IN (SELECT row FROM reserved WHERE role = 'audit')"
        return self._labelled(f"label IS NOT NULL AND {audit} GROUP BY row")[0]

    def _labelled(self, condition: str) -> tuple[Labelled, Amount]:
        rows, labels, size = self._db.execute(
            f"""SELECT json_group_array(row), group_concat(label), total(size) FROM (
                SELECT row, label, size FROM resolved WHERE {condition} ORDER BY +row, item)"""
        ).fetchone()
        both = f'{{"rows": {rows}, "labels": [{labels or ""}]}}'
        labelled = msgspec.json.decode(both, type=Labelled)
        return labelled, Amount(len(labelled.rows), int(size))

    def resolved(self) -> Iterator[tuple[Item, Label]]:
        sql = """SELECT body, label FROM resolved JOIN items USING (item)
                 WHERE label IS NOT NULL ORDER BY item"""
        return ((decode_item(body), decode_label(label)) for body, label in self._db.execute(sql))

    def distinct(self) -> Iterator[tuple[Label, int]]:
        """Each different label, and how many items have it."""
        sql = "SELECT label, count(*) FROM resolved WHERE label IS NOT NULL GROUP BY label"
        return ((decode_label(label), items) for label, items in self._db.execute(sql))

    def disputed(self) -> Iterator[tuple[Item, dict[str, Label]]]:
        """The items whose annotators disagree, with each one's answer."""
        sql = "SELECT item, body FROM resolved JOIN items USING (item) WHERE disputed"
        bodies = dict(self._db.execute(sql).fetchall())
        for item, (labels, _) in self.standings(bodies).items():
            yield decode_item(bodies[item]), {who: decode_label(one) for who, one in labels.items()}

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM label_names ORDER BY rowid")]

    def learn_names(self, names: Iterable[str]) -> None:
        self._db.execute_many("INSERT OR IGNORE INTO label_names VALUES (?)", zip(names))
