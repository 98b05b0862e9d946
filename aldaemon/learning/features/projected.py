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

    def project(self, embeddings: Floats) -> Floats:
        return self.projection.apply(embeddings)

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        assert embeddings is not None
        sparse = self.words or self.tokens
        block = sparse.transform(items) if sparse else Block(Matrix.of(embeddings[:, :0]))
        matrix = replace(block.matrix, dense=embeddings, step=self.projection.length / 127)
        return replace(block, matrix=matrix)
