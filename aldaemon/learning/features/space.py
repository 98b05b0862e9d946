"""The interface of a feature space."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from aldaemon.learning.arrays import Floats, Stored
from aldaemon.learning.corpus import Block
from aldaemon.records import Item


class FeatureSpace(Stored, ABC):
    """A space is fitted once on a sample of the pool, so that confidences stay comparable."""

    form: ClassVar[str]

    @abstractmethod
    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        """`embeddings` has a row for each unit if the recipe asks for embeddings."""
