"""What a reader must know about the project that a file belongs to."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

from aldaemon.config.sections import Columns, Files
from aldaemon.config.settings import Recipe, Settings
from aldaemon.labels import KnownLabels
from aldaemon.records import Annotation, Item, TaskName


class KnownItems(Protocol):
    """The project's items, for a file whose meaning depends on what the pool holds."""

    def with_id(self, item_id: str) -> Item | None: ...

    def with_content(self, annotation: Annotation) -> list[Item]:
        """Return the items that have this annotation's text, tokens or vector."""


@dataclass(frozen=True, eq=False)
class ReadOptions:
    task: TaskName
    labels: tuple[str, ...] | None = None
    columns: Columns = field(default_factory=Columns)
    files: Files = field(default_factory=Files)
    # When the features are made from text, a record's `vector` is just another field.
    ignore_vectors: bool = False
    known: KnownItems | None = None

    @cached_property
    def declared(self) -> KnownLabels:
        """Where declared labels differ only in case, a third spelling is read as the last one."""
        return KnownLabels(reversed(self.labels or ()))

    @classmethod
    def of(cls, settings: Settings, known: KnownItems | None = None) -> "ReadOptions":
        return replace(cls.of_recipe(settings, settings.columns, settings.files), known=known)

    @classmethod
    def of_recipe(cls, recipe: Recipe, columns: Columns, files: Files) -> "ReadOptions":
        labels = tuple(recipe.labels) if recipe.labels else None
        ignore_vectors = recipe.features.kind not in (None, "vectors")
        return cls(recipe.task, labels, columns, files, ignore_vectors)
