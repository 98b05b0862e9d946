"""Matching annotations to items, and checking them against the project."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import msgspec

from aldaemon.errors import BadRecord, shown
from aldaemon.identity import content_digest, stable_id
from aldaemon.ledger.items import Stored
from aldaemon.ledger.labels import Answer
from aldaemon.limits import MAX_LABELS
from aldaemon.records import Annotation, Item, Label, Rejection
from aldaemon.service.context import Context

_COMPARED_CHARACTERS = 400
_SAME_TEXT_LIKENESS = 0.8


def check_shape(item: Item, like: Item) -> None:
    """Refuse an item that the pool's features could not describe."""
    if (item.vector is None) != (like.vector is None):
        raise BadRecord(f"this item has {item.content_kind}, but the pool has {like.content_kind}")
    if item.vector is not None and len(item.vector) != len(like.vector or ()):
        expected = len(like.vector or ())
        raise BadRecord(f"the vector has {len(item.vector)} numbers; the pool's have {expected}")


class Matcher:
    """Serves one transaction: it may store items and label names that annotations bring."""

    def __init__(self, context: Context, *, prefer_text: bool = False) -> None:
        self._context = context
        self._items = context.ledger.items
        self._prefer_text = prefer_text
        names = context.settings.labels or context.ledger.labels.names()
        self._names = set(names)
        self._by_folded_name = {name.casefold(): name for name in reversed(names)}
        self._first_item = self._items.at_rows([0])[0].item

    def match(
        self, entries: Sequence[tuple[int, Annotation] | Rejection]
    ) -> list[Answer | Rejection]:
        """One result for each entry, in order."""
        annotations = [entry[1] for entry in entries if not isinstance(entry, Rejection)]
        self._by_id = self._items.by_id({a.id for a in annotations if a.id is not None})
        results: list[Answer | Rejection] = []
        for entry in entries:
            if isinstance(entry, Rejection):
                results.append(entry)
                continue
            line, annotation = entry
            try:
                results.append(self._answer(annotation))
            except BadRecord as error:
                results.append(Rejection(line, str(error), annotation.as_json()))
        return results

    def _answer(self, annotation: Annotation) -> Answer:
        stored = self._find(annotation)
        item = stored.item if stored else self._brought_by(annotation)
        label = None
        if not (annotation.skip or annotation.retract):
            checked = self._spelt_as_known(self._context.task.check(annotation, item))
            label = msgspec.json.encode(checked).decode()
        if stored is None:
            self._items.add([item], in_pool=False)
            stored = self._by_id[item.id] = self._items.by_id([item.id])[item.id]
        return Answer(
            stored.number,
            stored.row,
            self._context.task.size(item),
            annotation.annotator,
            "skip" if annotation.skip else "retract" if annotation.retract else "label",
            label,
            annotation.at,
        )

    def _find(self, annotation: Annotation) -> Stored | None:
        named = self._by_id.get(annotation.id) if annotation.id is not None else None
        digest = content_digest(annotation)
        if digest is None or (named and content_digest(named.item) == digest):
            return named
        holder = self._items.with_digest(digest)
        if named is None or (holder and self._prefer_text):
            return holder
        if holder or not _resembles(annotation, named.item):
            raise BadRecord(
                f"the id {shown(annotation.id)} belongs to another text, "
                f"{shown(named.item.display_text)}; give the right id, or leave the id out"
            )
        return named

    def _brought_by(self, annotation: Annotation) -> Item:
        if content_digest(annotation) is None:
            raise BadRecord(
                f"no item has the id {shown(annotation.id)}; to label an item from outside the "
                "pool, give its text too"
            )
        content = (annotation.text, annotation.tokens, annotation.pos, annotation.vector)
        item = Item(annotation.id or stable_id(annotation), *content)
        if item.text is not None and (item.tokens is not None or item.vector is not None):
            item.extra, item.text = {"text": item.text}, None
        check_shape(item, self._first_item)
        return item

    def _spelt_as_known(self, label: Label) -> Label:
        task = self._context.task
        names = list(task.names(label))
        if self._names.issuperset(names):
            return label
        return task.renamed(label, {name: self._known_spelling(name) for name in names})

    def _known_spelling(self, name: str) -> str:
        if name in self._names:
            return name
        if known := self._by_folded_name.get(name.casefold()):
            return known
        if declared := self._context.settings.labels:
            listed = ", ".join(declared[:20]) + (", …" if len(declared) > 20 else "")
            raise BadRecord(f"{shown(name)} is not one of the project's labels: {listed}")
        if len(self._names) >= MAX_LABELS:
            raise BadRecord(f"{shown(name)} is a new label, past the limit of {MAX_LABELS} labels")
        self._context.ledger.labels.learn_names([name])
        self._names.add(name)
        self._by_folded_name[name.casefold()] = name
        return name


def _resembles(annotation: Annotation, item: Item) -> bool:
    """Tools and spreadsheets cut, escape and tidy texts. Another text means a clash of ids."""
    if item.vector is not None:
        return True  # numbers are rounded on the way, and a tool shows a caption
    texts = (Item("", annotation.text, annotation.tokens).display_text, item.display_text)
    ours, theirs = ("".join(text[: 4 * _COMPARED_CHARACTERS].casefold().split()) for text in texts)
    likeness = SequenceMatcher(
        None, ours[:_COMPARED_CHARACTERS], theirs[:_COMPARED_CHARACTERS], False
    )
    return likeness.ratio() >= _SAME_TEXT_LIKENESS
