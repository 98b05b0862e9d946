"""Single-label and multi-label classification of whole items."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from aldaemon.errors import BadRecord, short_repr
from aldaemon.learning.arrays import Flags, Floats, one_hot
from aldaemon.learning.tasks.metrics import kappa, majority_members, micro_f1, plurality
from aldaemon.learning.tasks.task import Prediction
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.classifier import Scores


class _Classification:
    def size(self, item: Item) -> int:
        return 1

    def can_learn(self, labels: Sequence[Label]) -> bool:
        return len(set(labels)) > 1

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        return kappa(ours, theirs)


class SingleLabel(_Classification):
    """Each item has exactly one class."""

    exclusive: ClassVar[bool] = True

    def check(self, annotation: Annotation, item: Item) -> Label:
        if annotation.label is not None:
            return annotation.label
        if annotation.labels is None:
            raise BadRecord('a single-label project needs "label"')
        if len(set(annotation.labels)) != 1:
            raise BadRecord(
                f"a single-label project needs one label, got {short_repr(annotation.labels)}"
            )
        return annotation.labels[0]

    def names(self, label: Label) -> Iterable[str]:
        return (str(label),)

    def renamed(self, label: Label, spellings: dict[str, str]) -> Label:
        return spellings[str(label)]

    def vote(self, labels: Sequence[Label]) -> Label:
        return plurality(labels)

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        return tuple(sorted(map(str, set(labels))))

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        column: dict[Label, int] = {name: number for number, name in enumerate(classes)}
        return one_hot(np.array([column.get(label, -1) for label in labels], int), len(classes))

    def predict(self, scores: "Scores", block: "Block") -> Prediction:
        return Prediction(*scores.best())

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        return prediction.confidence

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        return [classes[number] for number in prediction.decisions.tolist()]

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        """Return the rarer class's F1 for two classes, and accuracy for more."""
        counts = Counter(truth)
        if len(counts) != 2:
            return sum(a == b for a, b in zip(truth, predicted, strict=True)) / len(truth)
        rarer = {rarer_class(counts)}
        return micro_f1((rarer & {a} for a in truth), (rarer & {b} for b in predicted))


class MultiLabel(_Classification):
    """Each item has any number of labels, and each label is a binary decision."""

    exclusive: ClassVar[bool] = False

    def check(self, annotation: Annotation, item: Item) -> Label:
        if annotation.labels is not None:
            return tuple(sorted(set(annotation.labels)))
        if annotation.label is None:
            raise BadRecord('a multi-label project needs "labels"')
        return (annotation.label,)

    def names(self, label: Label) -> Iterable[str]:
        return map(str, label)

    def renamed(self, label: Label, spellings: dict[str, str]) -> Label:
        return tuple(sorted({spellings[name] for name in self.names(label)}))

    def vote(self, labels: Sequence[Label]) -> Label:
        return tuple(sorted(majority_members([list(self.names(label)) for label in labels])))

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        return tuple(sorted({name for label in set(labels) for name in self.names(label)}))

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        column = {name: number for number, name in enumerate(classes)}
        members = np.zeros((len(labels), len(classes)), bool)
        for row, label in enumerate(labels):
            for name in self.names(label):
                if name in column:
                    members[row, column[name]] = True
        return members

    def predict(self, scores: "Scores", block: "Block") -> Prediction:
        return Prediction(*scores.each())

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        least: Floats = prediction.confidence.min(axis=1)
        return least

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        return [
            tuple(classes[number] for number in np.flatnonzero(row).tolist())
            for row in prediction.decisions
        ]

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        return micro_f1(truth, predicted)


def rarer_class(counts: Counter[Label]) -> Label:
    """Ties go to the class that sorts last, so that "yes" is preferred to "no"."""
    return min(sorted(counts, key=str, reverse=True), key=counts.__getitem__)
