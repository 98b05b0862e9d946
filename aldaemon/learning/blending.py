"""Adding a fine-tuned encoder's predictions to the model's, and judging whether that helps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.corpus import Block
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.quality.review import in_strata
from aldaemon.learning.round_types import Trial
from aldaemon.learning.tasks import Prediction
from aldaemon.learning.trained import Trained
from aldaemon.records import Label

_HELD_OUT = 4  # one label in this many
_MOST_HELD_OUT = 1000
_SHARE_WITHIN_REACH = 0.75
# The blend must put right more items than it gets wrong, by this many standard errors.
_STANDARD_ERRORS = 1


class Opinion(NamedTuple):
    classes: Sequence[str]
    logits: Floats  # [unit, class]
    reach: float  # the largest lead of the model's that it can overrule


def reach_on(trained: Trained, block: Block) -> float:
    """Return how far an encoder that is judged on these items may overrule the model.

    Labelled items were chosen for being hard. An encoder can do better on them, and still spoil the
    easy ones, so it only gets a say where the model is as unsure as it is about most of them.
    """
    scores = trained.classifier.scores(block.matrix)
    if trained.task.exclusive:
        leads = Scores(scores.values).best()[1]
    else:
        leads = np.abs(scores.as_margins()).min(axis=1)
    least = np.full(len(block), np.inf)
    np.minimum.at(least, block.owners, leads)
    return float(np.quantile(least[block.sizes > 0], _SHARE_WITHIN_REACH))


def blend(trained: Trained, block: Block, opinion: Opinion) -> Prediction:
    scores, exclusive = trained.classifier.scores(block.matrix), trained.task.exclusive
    known = Scores.of(opinion.logits.copy(), "softmax" if exclusive else "sigmoid").values
    theirs = np.full_like(scores.values, 0 if exclusive else 0.5)
    for column, name in enumerate(opinion.classes):
        if name in trained.classes:
            theirs[:, trained.classes.index(name)] = known[:, column]
    values = scores.values + np.float32(opinion.reach) * theirs
    if scores.probabilistic:
        values /= 1 + opinion.reach
    else:
        values -= opinion.reach / 2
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
        wrong = prediction.mistakes(members).reshape(len(members), -1).sum(axis=1)
        errors.append(np.bincount(block.owners, wrong, len(block)))
    gains = errors[0] - errors[1]
    is_clear = gains.sum() >= _STANDARD_ERRORS * np.sqrt(gains @ gains)
    return Trial(len(truth), scores[0], scores[1], bool(is_clear and scores[1] > scores[0]))
