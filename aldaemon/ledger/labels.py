"""Annotations as they came, and the labels that they resolve to."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from aldaemon.learning.round_types import Labelled
from aldaemon.ledger.ambiguous_ids import AmbiguousIds
from aldaemon.ledger.database import Tables
from aldaemon.ledger.facts import Facts
from aldaemon.ledger.items import decode_item
from aldaemon.ledger.voting import (
    CurrentLabels,
    Kind,
    StoredAnnotation,
    Vote,
    current_labels,
    decode_label,
    grouped,
    outcome,
    voting_groups,
)
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.config.sections import Selection

_TRAINED_ON = "label IS NOT NULL AND row NOT IN (SELECT row FROM reserved)"
_GIVEN = "at, seq, item, annotator, kind, label, stated, source"


class Answer(Struct, gc=False):
    """An annotation that has been matched to its item and checked."""

    item: int
    row: int
    size: int
    annotator: str
    kind: Kind
    label: str | None  # JSON, in the task's canonical form
    at: float | None  # as the annotation states it
    line: int = 0
    arrived: float | None = None  # when its file or entry was written, if that is known
    received: float = math.inf  # when that reached the project, where it may have waited

    def is_ahead(self, now: float) -> bool:
        """Whether it states a time in the future, which means that the sender's clock is wrong."""
        return self.at is not None and self.at > min(now, self.received)

    def time(self, now: float) -> float:
        """Its place in the item's history."""
        if self.at is not None and not self.is_ahead(now):
            return self.at
        return now if self.arrived is None else self.arrived

    def repeats(self, given: StoredAnnotation) -> bool:
        """Whether it says what this earlier annotation said, and claims no other time."""
        said = (given.annotator, given.kind, given.label) == (self.annotator, self.kind, self.label)
        return said and self.at in (None, given.stated, given.at)


class Amount(NamedTuple):
    items: int
    size: int  # in words for spans, and otherwise the same as `items`

    def in_unit(self, selection: "Selection") -> int:
        """The amount in the unit that batches are measured in."""
        return self.size if selection.batch_words else self.items


class Labels(Tables):
    def record(self, answers: Sequence[Answer], source: str, now: float, vote: Vote) -> None:
        """Store the answers, resolve their items' labels again, and mark them as answered."""
        Facts(self._db).last_arrival = now
        self._db.execute_many(
            "INSERT INTO annotations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            ((a.item, a.annotator, a.kind, a.label, a.time(now), source, a.at) for a in answers),
        )
        answered = self._resolve({a.item: (a.row, a.size) for a in answers}, vote)
        self._db.execute_many(
            "DELETE FROM outstanding WHERE row = ?",
            {(a.row,) for a in answers if a.kind != "retract" and a.item in answered},
        )

    def resolve_again(self, items: Iterable[int], vote: Vote) -> None:
        known = self._db.among("SELECT item, row, size FROM resolved WHERE item IN", items)
        self._resolve({item: (row, size) for item, row, size in known}, vote)

    def move(self, item: int, to: int, row: int, vote: Vote) -> None:
        """Give an item's history to another."""
        if (size := self._db.value("SELECT size FROM resolved WHERE item = ?", item)) is not None:
            for table in ("annotations", "seen"):
                self._db.execute(f"UPDATE OR IGNORE {table} SET item = ? WHERE item = ?", to, item)
            self._db.execute("DELETE FROM resolved WHERE item = ?", item)
            self._resolve({to: (row, size)}, vote)

    def _resolve(self, places: dict[int, tuple[int, int]], vote: Vote) -> set[int]:
        """Takes each item's row and size. Returns the items that are labelled or skipped."""
        shared = self._db.among(
            """SELECT item, row, size FROM resolved
               WHERE EXISTS (SELECT 1 FROM twins WHERE twins.row = resolved.row) AND row IN""",
            {row for row, _ in places.values()},
        )
        places = {item: (row, size) for item, row, size in shared} | places
        current, seq = self.current(places), self.last_seq()
        resolved = []
        for group, answers in self._votes(current, {i: row for i, (row, _) in places.items()}):
            voted = outcome(answers, vote)
            for item in group:
                (row, size), (labels, skipped) = places[item], current[item]
                label, disputed = voted if labels else (None, False)
                resolved.append((item, row, label, skipped, disputed, size, seq))
        self._db.execute_many(
            """INSERT INTO resolved VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?3 IS NULL, NULL, ?7))
               ON CONFLICT (item) DO UPDATE SET label = ?3, skipped = ?4, disputed = ?5,
                   changed = iif(label IS ?3 AND skipped = ?4, changed, ?7),
                   labelled = coalesce(labelled, excluded.labelled)""",
            resolved,
        )
        return {item for item, (labels, skipped) in current.items() if labels or skipped}

    def _votes(
        self, current: Mapping[int, CurrentLabels], rows: Mapping[int, int]
    ) -> Iterator[tuple[list[int], list[StoredAnnotation]]]:
        """The groups of items that share a vote, each with its current answers."""
        for items in grouped(current, rows.__getitem__):
            groups: Iterable[list[int]] = [items]
            if len(items) > 1:
                found = self._db.among("SELECT item, body FROM items WHERE item IN", items)
                has_offsets = Facts(self._db).task == "spans"
                twins = {item: decode_item(body) for item, body in found}
                groups = voting_groups(twins, current, has_offsets=has_offsets)
            for group in groups:
                yield group, [one for item in group for one in current[item].answers.values()]

    def histories(self, items: Iterable[int]) -> dict[int, list[StoredAnnotation]]:
        """Each item's annotations, in the order in which people gave them."""
        histories: dict[int, list[StoredAnnotation]] = {}
        sql = f"SELECT {_GIVEN} FROM annotations WHERE item IN"
        for given in map(StoredAnnotation._make, sorted(self._db.among(sql, items))):
            histories.setdefault(given.item, []).append(given)
        return histories

    def stated_ahead(self, items: Iterable[int]) -> set[tuple[int, str, Kind, str | None, float]]:
        """The item, annotator, kind, label and stated time of each answer that was dated ahead."""
        sql = """SELECT item, annotator, kind, label, stated FROM annotations
                 WHERE stated > at AND item IN"""
        return set(self._db.among(sql, items))

    def current(self, items: Iterable[int]) -> dict[int, CurrentLabels]:
        return {item: current_labels(history) for item, history in self.histories(items).items()}

    def whole_history(self) -> Iterator[tuple[Item, Annotation, Label | None]]:
        """Every annotation in order: its item, who gave it and when, and its label if any."""
        sql = """SELECT body, annotator, at, kind, label FROM annotations JOIN items USING (item)
                 ORDER BY at, seq"""
        for body, who, at, kind, label in self._db.execute(sql):
            given = Annotation(skip=kind == "skip", retract=kind == "retract", annotator=who, at=at)
            yield decode_item(body), given, label and decode_label(label)

    def as_record(self, answer: Answer) -> str:
        """The answer as a record to show in a rejection."""
        item_id = self._db.value("SELECT id FROM items WHERE item = ?", answer.item)
        said = {answer.kind: msgspec.Raw(answer.label or "true")}
        return msgspec.json.encode({"id": item_id, "annotator": answer.annotator, **said}).decode()

    def latest_time(self, item: int, annotator: str, source: str) -> float | None:
        sql = "SELECT max(at) FROM annotations WHERE item = ? AND annotator = ? AND source = ?"
        latest: float | None = self._db.value(sql, item, annotator, source)
        return latest

    def last_seq(self) -> int:
        return int(self._db.value("SELECT coalesce(max(seq), 0) FROM annotations"))

    def first_seq_from(self, source: str) -> int:
        return int(self._db.value("SELECT min(seq) FROM annotations WHERE source = ?", source) or 0)

    def last_seq_of(self, items: Iterable[int], source_prefix: str) -> int:
        sql = "SELECT max(seq) FROM annotations WHERE instr(source, ?) = 1 AND item IN"
        return max((seq or 0 for (seq,) in self._db.among(sql, items, source_prefix)), default=0)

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

    def resolved(self, *, for_export: bool = False) -> Iterator[tuple[Item, Label]]:
        """An export has the ids that the pool file gives these texts now."""
        renamed = AmbiguousIds(self._db).as_in_pool_file() if for_export else lambda _, item: item
        sql = """SELECT items.row, body, label FROM resolved JOIN items USING (item)
                 WHERE label IS NOT NULL ORDER BY item"""
        for row, body, label in self._db.execute(sql):
            yield renamed(row, decode_item(body)), decode_label(label)

    def distinct(self) -> Iterator[tuple[Label, int]]:
        """Each different label, and how many items have it."""
        sql = "SELECT label, count(*) FROM resolved WHERE label IS NOT NULL GROUP BY label"
        return ((decode_label(label), items) for label, items in self._db.execute(sql))

    def disputed(self) -> Iterator[tuple[Item, dict[str, Label]]]:
        """The items whose annotators disagree, with each one's answer to their text."""
        sql = "SELECT item, items.row, body FROM resolved JOIN items USING (item) WHERE disputed"
        found = self._db.execute(sql).fetchall()
        items = {item: decode_item(body) for item, _, body in found}
        for group, answers in self._votes(self.current(items), {i: row for i, row, _ in found}):
            said: dict[str, Label] = {}
            for given in sorted(answers):
                who, label = given.annotator, decode_label(given.label or "")
                if said.get(who, label) != label:
                    who = f"{who} on {items[given.item].id}".lstrip()
                said[who] = label
            yield from ((items[item], said) for item in group)

    def names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT name FROM label_names ORDER BY rowid")]

    def learn_names(self, names: Iterable[str]) -> None:
        self._db.execute_many("INSERT OR IGNORE INTO label_names VALUES (?)", zip(names))
