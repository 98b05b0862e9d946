"""Settings for the feature space."""

from typing import Literal

from aldaemon.config.section import Section


class Features(Section):
    # Absent: chosen for the task and for what the pool holds.
    kind: Literal["words", "words+embeddings", "embeddings", "vectors"] | None = None
