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

    def project(self, embeddings: Floats) -> Floats:
        """Return each embedding in the form that `transform` takes, which may be far smaller."""
        return embeddings

    @abstractmethod
    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        """`embeddings` has a projected row for each unit, if the recipe asks for embeddings."""
