"""What every feature space can do."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.records import Item


class FeatureSpace(Protocol):
    """Fitted once on a sample of the pool and then frozen, so that confidences stay comparable."""

    form: ClassVar[str]

    @classmethod
    def restore(cls, state: State) -> Self: ...

    def state(self) -> State: ...

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        """`embeddings` has a row for each item if the recipe asks for embeddings."""
