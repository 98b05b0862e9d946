"""Labelled corpora. Each is a folder with train.jsonl.gz, test.jsonl.gz and maybe dev.jsonl.gz."""

import gzip
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from aldaemon.config.settings import Recipe
from aldaemon.encoders.cache import CachedEmbed
from aldaemon.encoders.language import Languages, detect, encoders_for, with_encoders
from aldaemon.learning.defaults import for_pool
from aldaemon.learning.tasks import task_for
from aldaemon.records import Annotation, Item, Label, Span, TaskName
from aldaemon.simulation.inputs import Examples
from aldaemon.simulation.replay import Material

TEXT_CORPORA = (
    "trec6",
    "sms_spam",
    "mr",
    "dblp_titles",
    "tweet_emoji",
    "20newsgroups",
    "reuters21578",
)
SPAN_CORPORA = ("conll2000", "conll2003", "gum_mentions")
MOST_POOL, MOST_TEST = 12_000, 4_000


@dataclass
class Dataset:
    name: str
    task: TaskName
    pool: Examples
    test: Examples

    def recipe(self, **settings: Any) -> Recipe:
        """Return the default recipe for this corpus, changed by `settings` as in aldaemon.toml."""
        recipe = Recipe.model_validate({"task": self.task, **settings})
        recipe = for_pool(recipe, self.pool[0][0].content_kind)
        return with_encoders(recipe, lambda: encoders_for(self.task, self._languages))

    @cached_property
    def _languages(self) -> Languages:
        return detect(item for item, _ in self.pool)

    def material(self, recipe: Recipe) -> Material:
        embed = CachedEmbed(recipe, Path()) if recipe.features.uses_embeddings else None
        return Material.featurise(recipe, self.pool, self.test, embed)


def load(
    folder: Path, name: str, most_pool: int | None = MOST_POOL, most_test: int | None = MOST_TEST
) -> Dataset:
    """A split that is longer than its limit is sampled, the same way each time."""
    train = _sample(read_records(folder / name / "train.jsonl.gz"), most_pool)
    test = _sample(read_records(folder / name / "test.jsonl.gz"), most_test)
    task: TaskName = "multi-label" if "labels" in train[0] else "single-label"
    if "tags" in train[0]:
        task = "spans"
    return Dataset(name, task, _examples(train, task), _examples(test, task))


def read_records(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _sample(records: list[dict[str, Any]], most: int | None) -> list[dict[str, Any]]:
    kept = np.random.default_rng(0).permutation(len(records))[:most]
    return [records[number] for number in np.sort(kept)]


def _examples(records: list[dict[str, Any]], task_name: TaskName) -> Examples:
    task = task_for(Recipe(task=task_name))
    examples = []
    for record in records:
        item = Item(record["id"], record.get("text"), record.get("tokens"), record.get("pos"))
        answer = {key: record[key] for key in ("label", "labels", "tags") if key in record}
        examples.append((item, task.check(Annotation(**answer), item)))
    return examples


def with_noise(recipe: Recipe, labels: Sequence[Label], share: float) -> list[Label]:
    """Make each label, or each span, wrong with this probability.

    One name is replaced by another at random. A span is equally likely to be dropped instead.
    """
    task, generator = task_for(recipe), np.random.default_rng([recipe.seed, 1])
    names = sorted({name for label in labels for name in task.names(label)})

    def other_than(*taken: str) -> str:
        return str(generator.choice([name for name in names if name not in taken]))

    def noisy_span(span: Span) -> list[Span]:
        if generator.random() >= share:
            return [span]
        return [replace(span, label=other_than(span.label))] if generator.random() < 0.5 else []

    def noisy(label: Label) -> Label:
        if recipe.task == "spans":
            return tuple(new for old in label if isinstance(old, Span) for new in noisy_span(old))
        if generator.random() >= share:
            return label
        if isinstance(label, str):
            return other_than(label)
        own = [str(name) for name in generator.permutation(list(task.names(label)))]
        return tuple(sorted([*own[1:], other_than(*own)]))

    return [noisy(label) for label in labels]
