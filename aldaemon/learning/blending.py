"""Averaging a fine-tuned encoder's predictions with the model's, and judging whether that helps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.corpus import Block
from aldaemon.learning.models.classifier import Link, Scores
from aldaemon.learning.quality.review import in_strata
from aldaemon.learning.round_types import Trial
from aldaemon.learning.tasks import Prediction
from aldaemon.learning.trained import Trained
from aldaemon.records import Label

_HELD_OUT = 4  # one label in this many
_MOST_HELD_OUT = 1000
# The blend must put right more items than it gets wrong, by this many standard errors.
_STANDARD_ERRORS = 1


class Opinion(NamedTuple):
    classes: Sequence[str]
    logits: Floats  # [unit, class]


def blend(trained: Trained, block: Block, opinion: Opinion) -> Prediction:
    """A class that only one of the two knows is left to the model."""
    scores = trained.classifier.scores(block.matrix)
    link: Link = "softmax" if trained.task.exclusive else "sigmoid"
    theirs = Scores.of(opinion.logits.copy(), link).values
    if not scores.probabilistic:
        theirs = 2 * theirs - 1  # the range between an SVM's margins
    values = scores.values.copy()
    for column, name in enumerate(opinion.classes):
        if name in trained.classes:
            own = trained.classes.index(name)
            values[:, own] = (values[:, own] + theirs[:, column]) / 2
    return trained.task.predict(Scores(values, scores.probabilistic), block)


def held_out_split(recipe: Recipe, labels: Sequence[Label]) -> tuple[Ints, Ints]:
    """Return the labels to train on, in random order, and a stratified share to judge by."""
    shuffled = np.random.default_rng(recipe.seed).permutation(len(labels))
    step = max(_HELD_OUT, len(labels) // _MOST_HELD_OUT)
    held_out = np.array(in_strata(recipe, labels)[step - 1 :: step], np.int64)
    return shuffled[~np.isin(shuffled, held_out)], held_out


def trial(frozen: Trained, opinion: Opinion, block: Block, truth: Sequence[Label]) -> Trial:
    """Compare the model with and without the tuned encoder, on items that neither has seen."""
    task, members = frozen.task, frozen.task.encode(block, truth, frozen.classes)
    scores, errors = [], []
    for prediction in (frozen.predict(block), blend(frozen, block, opinion)):
        scores.append(task.score(truth, frozen.suggest(block, prediction)[0]))
        if task.exclusive:
            wrong = ~members[np.arange(len(members)), prediction.decisions]
        else:
            wrong = (members != prediction.decisions).sum(axis=1)
        errors.append(np.bincount(block.owners, wrong, len(block)))
    gains = errors[0] - errors[1]
    is_clear = gains.sum() >= _STANDARD_ERRORS * np.sqrt(gains @ gains)
    return Trial(len(truth), scores[0], scores[1], bool(is_clear and scores[1] > scores[0]))
