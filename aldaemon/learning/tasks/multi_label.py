"""Any number of labels for each item: one binary task for each label."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from aldaemon.errors import BadRecord
from aldaemon.learning.arrays import Flags, Floats
from aldaemon.learning.tasks.metrics import kappa, majority_members, micro_f1
from aldaemon.learning.tasks.task import Prediction
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.scores import Scores


class MultiLabel:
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

    def size(self, item: Item) -> int:
        return 1

    def can_learn(self, labels: Sequence[Label]) -> bool:
        return len(set(labels)) > 1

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

    def predict(self, scores: "Scores", block: "Block", classes: Sequence[str]) -> Prediction:
        return Prediction(*scores.each())

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        least: Floats = prediction.confidence.min(axis=1)
        return least

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        return [
            tuple(classes[number] for number in np.flatnonzero(row).tolist())
            for row in prediction.decisions
        ]

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        return kappa(ours, theirs)

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        return micro_f1(truth, predicted)
