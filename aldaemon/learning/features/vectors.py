"""Ready-made vectors, centred and scaled to unit length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item

_MEDIAN_ROWS = 5000
_FAR = 10  # times the usual distance from the median


@dataclass
class VectorSpace:
    form: ClassVar[str] = "vectors"

    centre: Floats

    @classmethod
    def fit(cls, items: Sequence[Item]) -> Self:
        """The centre is the mean, but for rows so far out that they would drag it off the data."""
        vectors = np.array([item.vector or [] for item in items], np.float64)
        middle = np.median(vectors[:_MEDIAN_ROWS], axis=0)
        distances = np.abs(vectors - middle).max(axis=1)
        usual = np.median(distances[distances > 0]) if distances.any() else 0
        return cls(vectors[distances <= _FAR * usual].mean(axis=0).astype(np.float32))

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

    def state(self) -> State:
        return {"centre": self.centre}

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        vectors = np.array([item.vector for item in items]).reshape(len(items), len(self.centre))
        return Block(Matrix.of(unit_length(vectors - self.centre)))


def unit_length(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-30), np.float32)
