"""From an item's history to its label. Nothing here depends on the order of arrival."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from aldaemon.identity import prose_fields
from aldaemon.records import Item, Label

Kind: TypeAlias = Literal["label", "skip", "retract"]
Vote: TypeAlias = Callable[[Sequence[Label]], Label]

decode_label: Callable[[str], Label] = msgspec.json.Decoder(Label).decode


class StoredAnnotation(NamedTuple):
    """A stored annotation. They sort in the order in which people gave them."""

    at: float
    seq: int
    item: int
    annotator: str
    kind: Kind
    label: str | None  # JSON, in the task's canonical form
    stated: float | None
    source: str


class CurrentLabels(NamedTuple):
    """Each annotator's current answer for one item, with the oldest first."""

    answers: dict[str, StoredAnnotation]
    skipped: bool

    @property
    def labels(self) -> dict[str, str]:
        return {annotator: given.label or "" for annotator, given in self.answers.items()}


def current_labels(history: Iterable[StoredAnnotation]) -> CurrentLabels:
    labels: dict[str, StoredAnnotation] = {}
    skippers = set()
    for given in history:
        if given.kind == "skip":
            skippers.add(given.annotator)
            continue
        labels.pop(given.annotator, None)
        skippers.discard(given.annotator)
        if given.label is not None:
            labels[given.annotator] = given
    return CurrentLabels(labels, bool(skippers) and not labels)


def outcome(answers: Sequence[StoredAnnotation], vote: Vote) -> tuple[str | None, bool]:
    """The label that the answers to one text give, and whether they disagree."""
    if len({given.label for given in answers}) < 2:
        return answers[0].label if answers else None, False
    # Whoever has answered several items with this text has one vote: the latest.
    latest = sorted({given.annotator: given for given in sorted(answers)}.values())
    label = vote([decode_label(given.label or "") for given in latest])
    return msgspec.json.encode(label).decode(), True


def voting_groups(
    twins: Mapping[int, Item], current: Mapping[int, CurrentLabels], *, has_offsets: bool
) -> Iterator[list[int]]:
    """Items with one text vote together, unless annotators may have judged more than the text."""

    def prose(number: int) -> Hashable:
        item = twins[number]
        exact = (item.text, tuple(item.tokens or ())) if has_offsets else None
        return exact, frozenset(prose_fields(item).items())

    def every_field(number: int) -> Hashable:
        return msgspec.json.encode(twins[number].extra, order="sorted")

    for group in grouped(twins, prose):
        said = {answer for number in group for answer in current[number].labels.items()}
        # Someone who answers them differently has seen another field, however short it is.
        is_told_apart = len(said) > len({annotator for annotator, _ in said})
        yield from grouped(group, every_field) if is_told_apart else [group]


def grouped(numbers: Iterable[int], key: Callable[[int], Hashable]) -> Iterable[list[int]]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for number in numbers:
        groups[key(number)].append(number)
    return groups.values()
