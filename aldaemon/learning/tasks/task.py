"""What every task can do. Tasks import NumPy alone, since the daemon uses them too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from numpy.typing import NDArray

from aldaemon.learning.arrays import Flags, Floats
from aldaemon.records import Annotation, Item, Label

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.scores import Scores


@dataclass(frozen=True)
class Prediction:
    """A class for each unit, or yes or no for each unit and class; each with its confidence."""

    decisions: NDArray[Any]
    confidence: Floats


class Task(Protocol):
    exclusive: ClassVar[bool]  # whether a unit has exactly one class

    def check(self, annotation: Annotation, item: Item) -> Label:
        """The annotation's answer in one canonical form. Raises BadRecord if it does not fit."""

    def names(self, label: Label) -> Iterable[str]:
        """The label names that an answer uses."""

    def renamed(self, label: Label, spellings: dict[str, str]) -> Label:
        """The same answer with each name replaced by its entry in `spellings`."""

    def vote(self, labels: Sequence[Label]) -> Label:
        """Resolve several annotators' answers, oldest first: majority, ties by the latest."""

    def size(self, item: Item) -> int:
        """The number of units in an item."""

    def can_learn(self, labels: Sequence[Label]) -> bool:
        """Whether these answers hold enough contrast to train on."""

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        """The classifier's columns. A change in them makes confidences incomparable."""

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        """`members[unit, class]`. Names outside `classes` mark nothing."""

    def predict(self, scores: "Scores", block: "Block", classes: Sequence[str]) -> Prediction: ...

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        """One number for each item. Uncertainty sampling sends the lowest first."""

    def decode(
        self, prediction: Prediction, block: "Block", classes: Sequence[str]
    ) -> list[Label]: ...

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        """Kappa between two models' flattened decisions; None if either predicts one class."""

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        """The task's quality measure, from 0 to 1."""
