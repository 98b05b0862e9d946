"""Reading `simulate`'s files and settings into a recipe and labelled examples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import Field

from aldaemon.config.limits import MAX_LABELS
from aldaemon.config.loading import merged, validated
from aldaemon.config.sections import Columns, Files, Section
from aldaemon.config.settings import Recipe
from aldaemon.encoders.language import Languages, detect, encoders_for, with_encoders
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import guess_task, read_corpus
from aldaemon.labels import KnownLabels
from aldaemon.learning.defaults import for_pool
from aldaemon.learning.tasks import task_for
from aldaemon.records import Item, Label, Rejection

Examples: TypeAlias = list[tuple[Item, Label]]
_REJECTIONS_SHOWN = 5


class _FileSettings(Section):
    columns: Columns = Field(default_factory=Columns)
    files: Files = Field(default_factory=Files)


@dataclass
class Inputs:
    settings: Mapping[str, Any]
    pool: Examples
    test: Examples

    @classmethod
    def read(
        cls, train: Path, test: Path, assigned: Mapping[str, Any], warn: Callable[[str], None]
    ) -> Self:
        """Records that a project would reject are left out, and reported through `warn`."""
        settings = dict(assigned)
        about_files = {key: settings.pop(key, {}) for key in _FileSettings.model_fields}
        layout = validated(_FileSettings, about_files, source="--set")
        if "task" not in settings:
            settings["task"] = guess_task(train, layout.columns, layout.files)
        recipe = validated(Recipe, settings, source="--set")
        reader = _Reader(recipe, ReadOptions.of_recipe(recipe, layout.columns, layout.files), warn)
        inputs = cls(settings, reader.examples(train), reader.examples(test))
        if not task_for(recipe).can_learn([label for _, label in inputs.pool]):
            raise AldaemonError(
                f"{train}: every item has the same answer, so nothing can be learnt"
            )
        return inputs

    def recipe(self, **changes: Any) -> Recipe:
        recipe = validated(Recipe, merged(self.settings, changes), source="--set")
        recipe = for_pool(recipe, self.pool[0][0].content_kind)
        return with_encoders(recipe, lambda: encoders_for(recipe.task, self.languages))

    @cached_property
    def languages(self) -> Languages:
        return detect(item for item, _ in self.pool)


class _Reader:
    """Checks that both files have the same kind of content, and spells their labels alike."""

    def __init__(self, recipe: Recipe, options: ReadOptions, warn: Callable[[str], None]) -> None:
        self._task, self._options, self._warn = task_for(recipe), options, warn
        self._labels = KnownLabels(recipe.labels or ())
        self._first: Item | None = None

    def examples(self, path: Path) -> Examples:
        examples, problems = [], []
        for entry in read_corpus(path, self._options):
            if isinstance(entry, Rejection):
                problems.append(f"{path}, line {entry.line}: {entry.cause}")
                continue
            line, item, annotation = entry
            try:
                self._check_content(item)
                examples.append((item, self._spelt(self._task.check(annotation, item))))
            except BadRecord as error:
                problems.append(f"{path}, line {line}: {error}")
            if len(self._labels.by_folded_name) > MAX_LABELS:
                raise AldaemonError(
                    f"{path}, line {line}: over {MAX_LABELS} different labels; "
                    "name the right field with --set columns.label=FIELD"
                )
        shown = problems[:_REJECTIONS_SHOWN]
        if not examples:
            raise AldaemonError("\n".join([*shown, f"{path}: holds no labelled item"]))
        if problems:
            total = len(problems) + len(examples)
            self._warn("\n".join([*shown, f"{path}: left out {len(problems)} of {total}"]))
        return examples

    def _check_content(self, item: Item) -> None:
        self._first = self._first or item
        if len(item.vector or ()) != len(self._first.vector or ()):
            raise BadRecord(f"holds {_content(item)}, but the pool holds {_content(self._first)}")

    def _spelt(self, label: Label) -> Label:
        spellings = {}
        for name in self._task.names(label):
            if (known := self._labels.find(name)) is None and self._options.labels:
                raise BadRecord(f"{short_repr(name)} is not one of the labels")
            spellings[name] = known or self._labels.add(name)
        same = all(name == spelling for name, spelling in spellings.items())
        return label if same else self._task.renamed(label, spellings)


def _content(item: Item) -> str:
    return f"a vector of {len(item.vector)} numbers" if item.vector else item.content_kind
