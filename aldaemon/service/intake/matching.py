"""Matching annotations to items. Everything that one carries must agree on a single item."""

from collections.abc import Sequence

import msgspec

from aldaemon.errors import BadRecord, short_repr
from aldaemon.identity import ShapeCheck, looks_the_same, prose_fields, stable_id, wording
from aldaemon.labels import LabelSpelling
from aldaemon.learning.tasks import Task
from aldaemon.ledger import Ledger
from aldaemon.ledger.items import StoredItem
from aldaemon.ledger.labels import Answer
from aldaemon.ledger.voting import current_labels, decode_label
from aldaemon.records import Annotation, Item, Label, Rejection
from aldaemon.service.intake.likeness import is_copy_of
from aldaemon.tools.exports import GivenLabel, ReplacementCheck, replacement_checks


class Matcher:
    """Serves one transaction: it may store items and label names that annotations bring."""

    def __init__(
        self,
        ledger: Ledger,
        task: Task,
        declared: Sequence[str] | None,
        *,
        prefer_text: bool = False,
    ) -> None:
        self._ledger, self._task = ledger, task
        self._items = ledger.items
        self._prefer_text = prefer_text
        self._spelling = LabelSpelling(
            declared,
            learnt=ledger.labels.names,
            counts=ledger.statistics.label_counts,
            on_new=lambda name: ledger.labels.learn_names([name]),
        )
        self._replacement_checks = replacement_checks()
        self._check_shape = ShapeCheck(self._items.first())

    def match(
        self, entries: Sequence[tuple[int, Annotation] | Rejection]
    ) -> list[Answer | Rejection]:
        """One result for each entry, in order."""
        annotations = [entry[1] for entry in entries if not isinstance(entry, Rejection)]
        ids = {one.id for one in annotations if one.id is not None}
        ids |= {_spelt(one.extra["id"]) for one in annotations if "id" in one.extra}
        self._by_id = self._items.by_id(ids)
        self._ambiguous = self._ledger.ambiguous_ids.among(ids)
        self._spelling.expect(annotations)
        results: list[Answer | Rejection] = []
        for entry in entries:
            if isinstance(entry, Rejection):
                results.append(entry)
                continue
            line, annotation = entry
            try:
                results.append(self._answer(annotation, line))
            except BadRecord as error:
                results.append(Rejection(line, str(error), annotation.as_json()))
        return results

    def _answer(self, annotation: Annotation, line: int) -> Answer:
        stored = self._find(annotation)
        item = stored.item if stored else self._brought_by(annotation)
        label = None
        if not (annotation.skip or annotation.retract):
            checked = self._spelt_as_known(self._task.check(annotation, item))
            label = msgspec.json.encode(checked).decode()
        if stored is None:
            self._items.add([item], in_pool=False)
            stored = self._by_id[item.id] = self._items.by_id([item.id])[item.id]
        answer = Answer(
            stored.number,
            stored.row,
            self._task.size(item),
            annotation.annotator,
            "skip" if annotation.skip else "retract" if annotation.retract else "label",
            label,
            annotation.at,
            line,
        )
        for key, check in self._replacement_checks.items():
            if key in annotation.extra and label is not None:
                self._check_replacement(check, annotation, answer)
        return answer

    def _check_replacement(
        self, check: ReplacementCheck, annotation: Annotation, answer: Answer
    ) -> None:
        """Let the tool that wrote an annotation reject it if it would erase earlier work."""

        def names(label: str | None) -> frozenset[str]:
            return frozenset(self._task.names(decode_label(label or "")))

        history = self._ledger.labels.histories([answer.item]).get(answer.item, [])
        if not any(map(answer.repeats, history)):
            answers = current_labels(history).answers.values()
            current = [GivenLabel(a.annotator, names(a.label), a.at, a.source) for a in answers]
            check(annotation, GivenLabel(answer.annotator, names(answer.label), answer.at), current)

    def _find(self, annotation: Annotation) -> StoredItem | None:
        item_id = self._id_of(annotation)
        named = self._by_id.get(item_id) if item_id is not None else None
        is_ambiguous = item_id in self._ambiguous
        if annotation.vector is None and wording(annotation) is None:
            if is_ambiguous:
                raise BadRecord(
                    f"the id {short_repr(item_id)} has named two texts in the pool's files, so it "
                    "does not say which was labelled; give the item's text beside the id"
                )
            return named
        if named and looks_the_same(annotation, named.item):
            return named
        rows = self._items.rows_with(annotation)
        if named and (named.row in rows or (not rows and is_copy_of(annotation, named.item))):
            return named
        holders = [stored for row in rows for stored in self._items.sharing(row)]
        # The pool's own `item_id`, such as a product's number, is not the id of an item.
        if owners := [one for one in holders if _has_item_id(one, item_id)]:
            return _only(owners, annotation)
        if named and not (holders and (is_ambiguous or self._prefer_text)):
            raise BadRecord(
                f"the id {short_repr(item_id)} belongs to another text, "
                f"{short_repr(named.item.display_text)}; give the right id, or leave the id out"
            )
        return _only(holders, annotation) if holders else None

    def _id_of(self, annotation: Annotation) -> str | None:
        """`item_id` wins over `id`, unless it is a field of the item that `id` names."""
        if "id" in annotation.extra:
            other = _spelt(annotation.extra["id"])
            if (stored := self._by_id.get(other)) and _has_item_id(stored, annotation.id):
                return other
        return annotation.id

    def _brought_by(self, annotation: Annotation) -> Item:
        if annotation.vector is None and wording(annotation) is None:
            raise BadRecord(
                f"no item has the id {short_repr(annotation.id)}; to label an item from outside "
                "the pool, give its text too"
            )
        content = (annotation.text, annotation.tokens, annotation.pos, annotation.vector)
        item = Item(annotation.id or stable_id(annotation), *content)
        if item.text is not None and (item.tokens is not None or item.vector is not None):
            item.extra, item.text = {"text": item.text}, None
        self._check_shape(item)
        return item

    def _spelt_as_known(self, label: Label) -> Label:
        task = self._task
        names = list(task.names(label))
        if self._spelling.names.issuperset(names):
            return label
        return task.renamed(label, {name: self._spelling.known_as(name) for name in names})


def _only(holders: list[StoredItem], annotation: Annotation) -> StoredItem:
    """Of the items with an answer's text, the one that has the most fields in common with it."""
    first = holders[0]
    if len(holders) == 1:
        return first
    for other in holders[1:]:
        if not looks_the_same(first.item, other.item):
            raise BadRecord(
                f"its text fits both {short_repr(first.item.id)} and {short_repr(other.item.id)}, "
                "which differ in their spacing; give the item's id"
            )
        for name in prose_fields(first.item).keys() | prose_fields(other.item).keys():
            if name in annotation.extra and first.item.extra.get(name) != other.item.extra.get(
                name
            ):
                raise BadRecord(
                    f"several items share this text, such as {short_repr(first.item.id)} and "
                    f"{short_repr(other.item.id)}, and differ in {short_repr(name)}; give the "
                    "item's id, or, if both fields are judged together, start a project that "
                    "names both in columns.text"
                )
    return max(holders, key=lambda one: _fields_in_common(one.item, annotation))


def _fields_in_common(item: Item, annotation: Annotation) -> int:
    theirs = annotation.extra.items()
    return sum(name in item.extra and _spelt(item.extra[name]) == _spelt(v) for name, v in theirs)


def _has_item_id(stored: StoredItem, item_id: str | None) -> bool:
    own = stored.item.extra.get("item_id")
    return own is not None and _spelt(own) == item_id


def _spelt(value: object) -> str:
    return str(value).strip().removesuffix(".0")
