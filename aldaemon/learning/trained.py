"""A trained model: a classifier, with the task and classes that turn its scores into labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from aldaemon.config.loading import merged
from aldaemon.config.sections import FIRST_FEATURES
from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.defaults import model_defaults
from aldaemon.learning.label_names import NameSource
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import classifier_state, fit_classifier, restore_classifier
from aldaemon.learning.models.classifier import Classifier, SomeClasses
from aldaemon.learning.models.tuning import tuned
from aldaemon.learning.selection.committee import committee_priority, fit_committee
from aldaemon.learning.tasks import Prediction, Task, task_for
from aldaemon.records import Label

_TOKENS_AT_ONCE = 32_768


@dataclass
class Trained:
    recipe: Recipe
    classes: tuple[str, ...]
    classifier: Classifier
    committee: tuple[Classifier, ...] = ()
    # The parameters that cross-validation chose, which the next round keeps.
    tuning: dict[str, float] = field(default_factory=dict)
    unseen: tuple[str, ...] = ()  # the classes that are known only by their names

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        block: Block,
        labels: list[Label],
        tuning: dict[str, float] | None = None,
        name_source: NameSource | None = None,
    ) -> Self:
        task = task_for(recipe)
        classes = seen = task.classes(labels)
        if names := name_source and name_source(classes):
            classes = tuple(sorted({*classes, *names.labels}))
        members = task.encode(block, labels, classes)
        if names:
            matrix, members = names.examples(block.matrix, members, classes)
            block = Block(matrix)
        model, tuning = tuned(
            recipe.model.model_copy(update=model_defaults(recipe)),
            block.matrix,
            members,
            tuning,
            exclusive=task.exclusive,
            seed=recipe.seed,
        )
        classifier = fit_classifier(
            model, block.matrix, members, exclusive=task.exclusive, seed=recipe.seed
        )
        committee: tuple[Classifier, ...] = ()
        if recipe.selection.strategy == "committee":
            committee = fit_committee(recipe, block, members, exclusive=task.exclusive)
        unseen = tuple(sorted({*classes} - {*seen}))
        return cls(recipe, classes, classifier, committee, tuning, unseen)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            Recipe.model_validate(merged({"features": FIRST_FEATURES}, state["recipe"])),
            tuple(state["classes"]),
            restore_classifier(state["classifier"]),
            tuple(map(restore_classifier, state["committee"])),
            dict(state["tuning"]),
            tuple(state.get("unseen", ())),
        )

    def state(self) -> State:
        return {
            "recipe": self.recipe.model_dump(),
            "classes": self.classes,
            "classifier": classifier_state(self.classifier),
            "committee": [classifier_state(member) for member in self.committee],
            "tuning": self.tuning,
            "unseen": self.unseen,
        }

    def among_seen(self) -> Self:
        """Return the model without the classes that nobody has used, to measure it.

        A declared label that never occurs would otherwise loosen the stopping rule's thresholds.
        """
        if not self.unseen:
            return self
        columns = [at for at, name in enumerate(self.classes) if name not in self.unseen]
        return replace(
            self,
            classes=tuple(self.classes[at] for at in columns),
            classifier=SomeClasses(self.classifier, columns),
            committee=tuple(SomeClasses(member, columns) for member in self.committee),
            unseen=(),
        )

    @cached_property
    def task(self) -> Task:
        return task_for(self.recipe)

    def predict(self, block: Block) -> Prediction:
        parts = [
            self.task.predict(self.classifier.scores(part.matrix), part) for part in _parts(block)
        ]
        if len(parts) == 1:
            return parts[0]
        decisions = np.concatenate([part.decisions for part in parts])
        return Prediction(decisions, np.concatenate([part.confidence for part in parts]))

    def priority(self, block: Block) -> Floats:
        """Return a finite number for each item. The lowest is the most worth labelling."""
        if not self.committee:
            return self.task.item_confidence(self.predict(block), block)
        priorities = []
        for part in _parts(block):
            scores = [member.scores(part.matrix) for member in self.committee]
            priorities.append(committee_priority(scores, self.recipe, part, self.classes))
        return np.concatenate(priorities)

    def suggest(
        self, block: Block, prediction: Prediction | None = None
    ) -> tuple[list[Label], list[float]]:
        """Return each item's predicted label and confidence."""
        prediction = prediction or self.predict(block)
        labels = self.task.decode(prediction, block, self.classes)
        return labels, self.task.item_confidence(prediction, block).tolist()


def _parts(block: Block) -> Iterator[Block]:
    """Split a block between items, without copying, to limit the memory that scores take."""
    matrix, offsets = block.matrix, block.offsets
    if offsets is None or len(matrix) <= _TOKENS_AT_ONCE:
        yield block
        return
    cuts = np.searchsorted(offsets, np.arange(0, len(matrix), _TOKENS_AT_ONCE))
    for first, last in pairwise(np.unique(np.append(cuts, len(block)))):
        start, stop = offsets[first], offsets[last]
        entries = slice(matrix.indptr[start], matrix.indptr[stop])
        rows = Matrix(
            matrix.indptr[start : stop + 1] - entries.start,
            matrix.indices[entries],
            matrix.values[entries],
            matrix.width,
            matrix.dense[start:stop],
            matrix.step,
        )
        layout = None if block.layout is None else block.layout[start:stop]
        yield Block(rows, offsets[first : last + 1] - start, layout)
