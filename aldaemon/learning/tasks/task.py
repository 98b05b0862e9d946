"""The interface of a task. The daemon uses tasks, so they must not import Numba or SciPy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Flags, Floats
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.classifier import Scores


@dataclass(frozen=True)
class Prediction:
    """A class for each unit, or yes or no for each unit and class, with the confidence in each."""

    decisions: NDArray[Any]
    confidence: Floats

    def mistakes(self, members: Flags) -> Flags:
        """Mark the decisions that disagree with `members[unit, class]`."""
        if self.decisions.ndim == 1:
            return np.asarray(~members[np.arange(len(members)), self.decisions])
        return np.asarray(members != self.decisions)


class Task(Protocol):
    exclusive: ClassVar[bool]  # whether a unit has exactly one class

    def check(self, annotation: Annotation, item: Item) -> Label:
        """Return the annotation's label in canonical form. Raises BadRecord if it does not fit."""

    def names(self, label: Label) -> Iterable[str]:
        """Return the names that a label uses."""

    def renamed(self, label: Label, spellings: dict[str, str]) -> Label:
        """Return the label with each name replaced by its entry in `spellings`."""

    def vote(self, labels: Sequence[Label]) -> Label:
        """Resolve annotators' labels, given oldest first, by majority. The latest breaks ties."""

    def size(self, item: Item) -> int:
        """Return the number of units in an item."""

    def can_learn(self, labels: Sequence[Label]) -> bool:
        """Whether these labels differ enough to train on."""

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        """Return the classifier's columns. If they change, the confidence curve restarts."""

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        """Return `members[unit, class]`. Names that are not in `classes` are ignored."""

    def predict(self, scores: "Scores", block: "Block") -> Prediction: ...

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        """Return one number for each item. Uncertainty sampling selects the lowest first."""

    def decode(
        self, prediction: Prediction, block: "Block", classes: Sequence[str]
    ) -> list[Label]: ...

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        """Return kappa for two models' flattened decisions, or None if one predicts one class."""

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        """Return the task's quality measure, from 0 to 1."""
