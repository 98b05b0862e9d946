"""Ready-made vectors, centred and scaled to unit length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item


@dataclass
class VectorSpace:
    form: ClassVar[str] = "vectors"

    centre: Floats

    @classmethod
    def fit(cls, items: Sequence[Item]) -> Self:
        return cls(np.mean([item.vector or [] for item in items], axis=0).astype(np.float32))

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
