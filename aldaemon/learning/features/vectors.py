"""Dense features: the user's own vectors, or sentence embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from aldaemon.learning.arrays import Floats, State, unit_length
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item

_MEDIAN_ROWS = 5000
_OUTLIER_DISTANCE = 10  # as a multiple of the typical distance from the median


@dataclass
class VectorSpace(FeatureSpace):
    """The user's own vectors, centred and scaled to unit length."""

    form: ClassVar[str] = "vectors"

    centre: Floats

    @classmethod
    def fit(cls, items: Sequence[Item]) -> Self:
        """Centre on the mean, leaving out outliers that would pull it away from the data."""
        vectors = np.array([item.vector or [] for item in items], np.float64)
        middle = np.median(vectors[:_MEDIAN_ROWS], axis=0)
        distances = np.abs(vectors - middle).max(axis=1)
        usual = np.median(distances[distances > 0]) if distances.any() else 0
        return cls(vectors[distances <= _OUTLIER_DISTANCE * usual].mean(axis=0).astype(np.float32))

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        vectors = np.array([item.vector for item in items]).reshape(len(items), len(self.centre))
        return Block(Matrix.of(unit_length(vectors - self.centre)))


@dataclass
class EmbeddingSpace(FeatureSpace):
    """Version 1 of the features: embeddings centred and scaled to unit length, and maybe words."""

    form: ClassVar[str] = "embeddings"

    centre: Floats
    words: WordSpace | None

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["centre"], state["words"] and WordSpace.restore(state["words"]))

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        assert embeddings is not None
        dense = unit_length(embeddings - self.centre)
        if self.words is None:
            return Block(Matrix.of(dense))
        return Block(replace(self.words.transform(items).matrix, dense=dense))
