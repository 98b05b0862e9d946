"""Settings for what is sent out, and how much at a time."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from aldaemon.config.section import Section
from aldaemon.errors import short_repr

Weights: TypeAlias = dict[str, Annotated[float, Field(ge=0, le=1e6)]]


class Selection(Section):
    strategy: Literal["uncertainty", "random", "committee"] = "uncertainty"
    # With "uncertainty" on whole items: spread each batch, the first too, over the pool.
    diversify: bool = True
    batch_size: int = Field(50, ge=1, le=100_000)
    batch_words: int | None = Field(None, ge=1, le=10_000_000)
    unit: Literal["sentence", "token"] = "sentence"
    views: Literal["features", "data"] = "features"
    metric: Literal["confidence-sum", "confidence-difference", "f-measure", "macro-f-measure"] = (
        "confidence-sum"
    )
    min_mentions: int = Field(0, ge=0)
    # A name that is absent weighs 1.
    category_weights: Weights = Field(default_factory=dict)
    level_weights: Weights = Field(default_factory=dict)

    def check_against(self, task: str, labels: list[str] | None) -> None:
        """Refuse what would have no effect in this project."""
        if task != "spans":
            for key in ("batch_words", "unit", "min_mentions", "level_weights"):
                if getattr(self, key) not in (None, "sentence", 0, {}):
                    raise ValueError(f'selection.{key}: only for task "spans", got "{task}"')
        for key in ("min_mentions", "category_weights", "level_weights"):
            if getattr(self, key) and self.strategy == "uncertainty":
                raise ValueError(f'selection.{key}: needs selection.strategy = "committee"')
            if getattr(self, key) and self.unit == "token":
                raise ValueError(f'selection.{key}: needs selection.unit = "sentence"')
        for name in self.category_weights:
            if labels and name not in labels:
                raise ValueError(
                    f"selection.category_weights: {short_repr(name)} is not one of {short_repr(labels)}"
                )

    @property
    def batch(self) -> int:
        """The size of a batch: in words if `batch_words` is set, else in items."""
        return self.batch_words or self.batch_size
