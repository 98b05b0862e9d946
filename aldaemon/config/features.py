"""Settings for the feature space."""

from typing import Literal, Self

from aldaemon.config.section import Section


class Features(Section):
    # Absent: chosen for the task and for what the pool holds.
    kind: Literal["words", "words+embeddings", "embeddings", "vectors"] | None = None

    @property
    def uses_embeddings(self) -> bool:
        return self.kind in ("words+embeddings", "embeddings")

    def without_embeddings(self) -> Self:
        return self.model_copy(update={"kind": "words"}) if self.uses_embeddings else self
