"""What every trained classifier can do."""

from typing import ClassVar, Protocol, Self

from aldaemon.learning.arrays import State
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.scores import Scores


class Classifier(Protocol):
    form: ClassVar[str]

    @classmethod
    def restore(cls, state: State) -> Self: ...

    def state(self) -> State: ...

    def scores(self, matrix: Matrix) -> Scores:
        """One column for each class that it was trained on. Several threads may call at once."""
