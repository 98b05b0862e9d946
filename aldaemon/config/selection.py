"""Settings for what is sent out, and how much at a time."""

from typing import Literal

from pydantic import Field

from aldaemon.config.section import Section


class Selection(Section):
    strategy: Literal["uncertainty", "random", "committee"] = "uncertainty"
    batch_size: int = Field(50, ge=1, le=100_000)
    batch_words: int | None = Field(None, ge=1, le=10_000_000)
    unit: Literal["sentence", "token"] = "sentence"
    views: Literal["features", "data"] = "features"
    metric: Literal["confidence-sum", "confidence-difference", "f-measure", "macro-f-measure"] = (
        "confidence-sum"
    )

    @property
    def batch(self) -> int:
        """The size of a batch: in words if `batch_words` is set, else in items."""
        return self.batch_words or self.batch_size
