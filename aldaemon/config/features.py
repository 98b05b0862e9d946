"""Settings for the feature space."""

from typing import Literal, Self

from pydantic import Field

from aldaemon.config.section import Section


class Features(Section):
    # Absent: chosen for the task and for what the pool holds.
    kind: Literal["words", "words+embeddings", "embeddings", "vectors"] | None = None
    # The sentence model: its name on the Hugging Face hub, or a folder.
    encoder: str = Field("Xenova/all-MiniLM-L6-v2", min_length=1)
    # Its commit, tag or branch on the hub, and which of its files to use. Absent: those that the
    # project first ran with.
    revision: str | None = Field(None, min_length=1)
    files: list[str] | None = Field(None, min_length=1)
    # Put before each text. Absent: the prompt that the model's own settings name, if any.
    prefix: str | None = None
    max_tokens: int = Field(128, ge=8, le=8192)
    # Keywords or a sentence for some labels, by which the first batches look for examples.
    descriptions: dict[str, str] = Field(default_factory=dict)

    @property
    def uses_embeddings(self) -> bool:
        return self.kind in ("words+embeddings", "embeddings")

    def without_embeddings(self) -> Self:
        return self.model_copy(update={"kind": "words"}) if self.uses_embeddings else self
