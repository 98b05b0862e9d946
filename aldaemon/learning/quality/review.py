"""Finding labels that may be wrong, because a model trained without them disagrees."""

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
# Items are selected for lying near the boundary, so many correct labels are narrowly misclassified.
MIN_DOUBT = 0.75


class Doubt(Struct):
    index: int  # into the labels
    suggestion: Label
    doubt: float  # how much higher the model scores its own prediction than the label


def doubts(recipe: Recipe, block: Block, labels: Sequence[Label]) -> list[Doubt]:
    """Return the labels that cross-validation disputes, the most doubtful first."""
    task = task_for(recipe)
    recipe = recipe.without_committee()
    # The folds are stratified, so that each fold's model sees most examples of every label.
    stratified = in_strata(recipe, labels)
    found: list[Doubt] = []
    for fold in range(min(FOLDS, len(labels))):
        held_out = stratified[fold::FOLDS]
        rest = np.setdiff1d(stratified, held_out)
        known = [labels[index] for index in rest.tolist()]
        if task.can_learn(known):
            trained = Trained.fit(recipe, block.take(rest), known)
            part = block.take(np.array(held_out))
            leads = _leads(trained, part, [labels[index] for index in held_out])
            found += map(Doubt, held_out, trained.suggest(part)[0], leads.tolist())
    disputed = [
        doubt
        for doubt in found
        if doubt.doubt >= MIN_DOUBT and task.score([labels[doubt.index]], [doubt.suggestion]) < 1
    ]
    return sorted(disputed, key=lambda doubt: (-doubt.doubt, doubt.index))


def in_strata(recipe: Recipe, labels: Sequence[Label]) -> list[int]:
    """Return the labels' indices, grouped by their names and shuffled within each group."""
    names = task_for(recipe).names
    shuffled = np.random.default_rng(recipe.seed).permutation(len(labels)).tolist()
    return sorted(shuffled, key=lambda index: sorted(names(labels[index])))


def _leads(trained: Trained, block: Block, labels: Sequence[Label]) -> Floats:
    """For each item, return the largest lead of the model's prediction over the given label.

    A label that the model has never seen is not disputed.
    """
    members = trained.task.encode(block, labels, trained.classes)
    values = trained.classifier.scores(block.matrix).as_margins()
    if trained.task.exclusive:
        given = values[np.arange(len(values)), members.argmax(axis=1)]
        by_unit = (values.max(axis=1) - given) * members.any(axis=1)
    else:
        by_unit = np.where(members, -values, values).max(axis=1)
    leads = np.zeros(len(block), np.float32)
    np.maximum.at(leads, block.owners, by_unit)
    return leads
