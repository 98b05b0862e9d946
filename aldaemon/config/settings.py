"""The whole of `aldaemon.toml`."""

import re
from typing import Any, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from aldaemon.config.limits import MAX_LABELS
from aldaemon.config.sections import (
    Audit,
    Columns,
    Connector,
    Features,
    Files,
    Http,
    Model,
    Redis,
    Rounds,
    Section,
    Selection,
    Workers,
)
from aldaemon.config.stopping import Stopping
from aldaemon.errors import short_repr
from aldaemon.records import TaskName


class Recipe(Section):
    """The settings that decide what is learnt. The daemon, workers and simulator share them."""

    task: TaskName
    labels: list[str] | None = Field(None, min_length=1, max_length=MAX_LABELS)
    seed: int = Field(0, ge=0, lt=2**32)
    features: Features = Field(default_factory=Features)
    model: Model = Field(default_factory=Model)
    selection: Selection = Field(default_factory=Selection)
    stopping: Stopping = Field(default_factory=Stopping)

    @field_validator("labels", mode="before")
    @classmethod
    def _numbers_as_names(cls, labels: object) -> object:
        if isinstance(labels, list):
            return [str(label) if type(label) is int else label for label in labels]
        return labels

    @model_validator(mode="after")
    def _fits_the_task(self) -> Self:
        if self.task == "single-label" and self.labels and len(set(self.labels)) < 2:
            raise ValueError(f"labels: a single-label task needs two or more, got {self.labels}")
        self.selection.check_task(self.task, self.labels)
        self.stopping.check_rules(self.task, self.model, self.selection)
        return self

    def without_committee(self) -> Self:
        """The recipe for training a model that will not select any items."""
        alone = self.selection.model_copy(update={"strategy": "uncertainty"})
        return self.model_copy(update={"selection": alone})


class Settings(Recipe):
    name: str
    pool: str
    confidence_set: str | None = None
    columns: Columns = Field(default_factory=Columns)
    files: Files = Field(default_factory=Files)
    connector: Connector | None = None
    redis: Redis = Field(default_factory=Redis)
    workers: Workers = Field(default_factory=Workers)
    rounds: Rounds = Field(default_factory=Rounds)
    audit: Audit = Field(default_factory=Audit)
    http: Http = Field(default_factory=Http)
    _pins: dict[str, dict[str, Any]] = PrivateAttr(default_factory=dict)

    @field_validator("name")
    @classmethod
    def _usable_in_keys(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ValueError(
                f"should be 1 to 64 letters, digits, '.', '_' or '-', got {short_repr(name)}"
            )
        return name

    @model_validator(mode="after")
    def _people_label_sentences(self) -> Self:
        if self.selection.unit == "token":
            raise ValueError(
                'selection.unit: should be "sentence" in a project, got "token", '
                "which only `aldaemon simulate` supports"
            )
        return self

    def named_files(self) -> dict[str, str]:
        """Each setting that may name a file or folder, with its value."""
        named = {
            "pool": self.pool,
            "confidence_set": self.confidence_set,
            **{
                f"features.encoder{f' ({number + 1})' if number else ''}": name
                for number, name in enumerate(self.features.encoders)
            },
            "connector.token_file": self.connector.token_file if self.connector else None,
            "http.token_file": self.http.token_file,
        }
        return {key: name for key, name in named.items() if name}

    def pinning(self, section: str, values: dict[str, Any]) -> Self:
        """Add values that the file leaves open to the recipe, without restarting the curve."""
        pinned = self.model_copy()
        pinned._pins = self._pins | {section: values}
        return pinned

    def recipe(self) -> Recipe:
        sections = {key: getattr(self, key) for key in Recipe.model_fields}
        pinned = {key: sections[key].model_copy(update=pins) for key, pins in self._pins.items()}
        return Recipe(**sections | pinned)
