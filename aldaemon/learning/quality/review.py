"""Labels that may be wrong: those that a model trained without them disputes."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats
from aldaemon.learning.corpus import Block
from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.records import Label

FOLDS = 5
# Items are chosen for lying near the boundary, so many right labels are just on the wrong side.
LEAST_DOUBT = 0.75


class Doubt(Struct):
    index: int  # into the labels
    suggestion: Label
    doubt: float  # how far the model puts its own answer ahead of the label


def doubts(recipe: Recipe, block: Block, labels: Sequence[Label]) -> list[Doubt]:
    """Most doubted first."""
    task = task_for(recipe)
    recipe = recipe.without_committee()
    # Dealt out in order of label, so that every fold's model sees most examples of each.
    shuffled = np.random.default_rng(recipe.seed).permutation(len(labels)).tolist()
    dealt = sorted(shuffled, key=lambda index: sorted(task.names(labels[index])))
    found: list[Doubt] = []
    for fold in range(min(FOLDS, len(labels))):
        held = dealt[fold::FOLDS]
        rest = np.setdiff1d(dealt, held)
        known = [labels[index] for index in rest.tolist()]
        if task.can_learn(known):
            trained = Trained.fit(recipe, block.take(rest), known)
            part = block.take(np.array(held))
            leads = _leads(trained, part, [labels[index] for index in held])
            found += map(Doubt, held, trained.suggest(part)[0], leads.tolist())
    disputed = [
        doubt
        for doubt in found
        if doubt.doubt >= LEAST_DOUBT and task.score([labels[doubt.index]], [doubt.suggestion]) < 1
    ]
    return sorted(disputed, key=lambda doubt: (-doubt.doubt, doubt.index))


def _leads(trained: Trained, block: Block, labels: Sequence[Label]) -> Floats:
    """For each item, the widest lead of the model's answer over the given one.

    A model cannot dispute a name that it has never seen.
    """
    members = trained.task.encode(block, labels, trained.classes)
    scores = trained.classifier.scores(block.matrix)
    # Probabilities are stretched over -1 to 1, the span between an SVM's margins.
    values = 2 * scores.values - 1 if scores.probabilistic else scores.values
    if trained.task.exclusive:
        given = values[np.arange(len(values)), members.argmax(axis=1)]
        by_unit = (values.max(axis=1) - given) * members.any(axis=1)
    else:
        by_unit = np.where(members, -values, values).max(axis=1)
    leads = np.zeros(len(block), np.float32)
    np.maximum.at(leads, np.repeat(np.arange(len(block)), block.sizes), by_unit)
    return leads
