"""Wrong labels, put in on purpose."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from aldaemon.config.settings import Recipe
from aldaemon.learning.tasks import task_for
from aldaemon.records import Label, Span


def with_noise(recipe: Recipe, labels: Sequence[Label], share: float) -> list[Label]:
    """Spoil each item with this chance, or for spans each span.

    One name gives way to another, drawn evenly. A span is as likely to be left out instead.
    """
    task, generator = task_for(recipe), np.random.default_rng([recipe.seed, 1])
    names = sorted({name for label in labels for name in task.names(label)})

    def other_than(*taken: str) -> str:
        return str(generator.choice([name for name in names if name not in taken]))

    def spoilt_span(span: Span) -> list[Span]:
        if generator.random() >= share:
            return [span]
        return [replace(span, label=other_than(span.label))] if generator.random() < 0.5 else []

    def spoilt(label: Label) -> Label:
        if recipe.task == "spans":
            return tuple(new for old in label if isinstance(old, Span) for new in spoilt_span(old))
        if generator.random() >= share:
            return label
        if isinstance(label, str):
            return other_than(label)
        own = [str(name) for name in generator.permutation(list(task.names(label)))]
        return tuple(sorted([*own[1:], other_than(*own)]))

    return [spoilt(label) for label in labels]
