"""Sentence embeddings, centred and of unit length, alone or beside word features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.vectors import unit_length
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.round_types import SPACE_SAMPLE_EMBEDDINGS
from aldaemon.records import Item


@dataclass
class EmbeddingSpace:
    form: ClassVar[str] = "embeddings"

    centre: Floats
    words: WordSpace | None

    @classmethod
    def fit(cls, embeddings: Floats, words: WordSpace | None) -> Self:
        return cls(embeddings[:SPACE_SAMPLE_EMBEDDINGS].mean(axis=0), words)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["centre"], state["words"] and WordSpace.restore(state["words"]))

    def state(self) -> State:
        return {"centre": self.centre, "words": self.words and self.words.state()}

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        assert embeddings is not None
        dense = unit_length(embeddings - self.centre)
        if self.words is None:
            return Block(Matrix.of(dense))
        return Block(replace(self.words.transform(items).matrix, dense=dense))
