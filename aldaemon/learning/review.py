"""Labels that may be wrong: those that a model trained without them disputes."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from aldaemon.config import Recipe
from aldaemon.learning.corpus import Block
from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.records import Label

FOLDS = 10


class Doubt(Struct):
    index: int  # into the labels
    suggestion: Label
    doubt: float  # higher is more doubted; comparable within one list only


def doubts(recipe: Recipe, block: Block, labels: Sequence[Label]) -> list[Doubt]:
    """Most doubted first."""
    task = task_for(recipe)
    folds = np.random.default_rng(recipe.seed).permutation(len(labels)) % FOLDS
    found = []
    for fold in range(min(FOLDS, len(labels))):
        held, rest = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        known = [labels[index] for index in rest]
        if task.can_learn(known):
            suggested = Trained.fit(recipe, block.take(rest), known).suggest(block.take(held))
            found += map(Doubt, held.tolist(), *suggested)
    disputed = [doubt for doubt in found if doubt.suggestion != labels[doubt.index]]
    return sorted(disputed, key=lambda doubt: (-doubt.doubt, doubt.index))
