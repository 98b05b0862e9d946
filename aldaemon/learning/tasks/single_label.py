"""One class for each item."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from aldaemon.errors import BadRecord, short_repr
from aldaemon.learning.arrays import Flags, Floats
from aldaemon.learning.tasks.metrics import kappa, micro_f1, plurality
from aldaemon.learning.tasks.task import Prediction
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.scores import Scores


class SingleLabel:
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

    def size(self, item: Item) -> int:
        return 1

    def can_learn(self, labels: Sequence[Label]) -> bool:
        return len(set(labels)) > 1

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        return tuple(sorted(map(str, set(labels))))

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        column: dict[Label, int] = {name: number for number, name in enumerate(classes)}
        codes = np.array([column.get(label, -1) for label in labels], np.int64)
        members: Flags = codes[:, None] == np.arange(len(classes))
        return members

    def predict(self, scores: "Scores", block: "Block", classes: Sequence[str]) -> Prediction:
        return Prediction(*scores.best())

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        return prediction.confidence

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        return [classes[number] for number in prediction.decisions.tolist()]

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        return kappa(ours, theirs)

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        """The rarer class's F1 for two classes, and accuracy for more."""
        counts = Counter(truth)
        if len(counts) != 2:
            return sum(a == b for a, b in zip(truth, predicted, strict=True)) / len(truth)
        rarer = {rarer_class(counts)}
        return micro_f1((rarer & {a} for a in truth), (rarer & {b} for b in predicted))


def rarer_class(counts: Counter[Label]) -> Label:
    """Among equals the last by name, as "yes" follows "no"."""
    return min(sorted(counts, key=str, reverse=True), key=counts.__getitem__)
