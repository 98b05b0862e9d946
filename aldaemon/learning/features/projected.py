"""The feature space of a project with encoders: projected embeddings, beside words or tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.projection import Projection
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.tokens import TokenSpace
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item


@dataclass
class ProjectedSpace(FeatureSpace):
    form: ClassVar[str] = "projected"

    projection: Projection
    words: WordSpace | None = None
    tokens: TokenSpace | None = None

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            Projection.restore(state["projection"]),
            state["words"] and WordSpace.restore(state["words"]),
            state["tokens"] and TokenSpace.restore(state["tokens"]),
        )

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        assert embeddings is not None
        if (sparse := self.words or self.tokens) is None:
            return Block(self.projection.beside(Matrix.of(embeddings[:, :0]), embeddings))
        block = sparse.transform(items)
        return replace(block, matrix=self.projection.beside(block.matrix, embeddings))
