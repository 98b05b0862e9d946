"""Choosing a model's parameters by cross-validation, seldom, so that confidences stay comparable.

Vlachos fixes them once, on labels that a live project does not have yet. Here they start at values
that suit rows of unit length, are searched when the labels pass each of two milestones, and are
handed on from round to round in between and ever after.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from aldaemon.learning.arrays import Flags, Floats
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.scores import Scores

MILESTONES = (200, 1000)  # training rows
SAMPLE_ROWS = 1000
FOLDS = 3
# A rival must beat the parameters in use by so many standard errors: it is the best of many.
STANDARD_ERRORS = 2

Parameters: TypeAlias = dict[str, float]
Fit: TypeAlias = Callable[[Matrix, Flags, Parameters], Classifier]


def is_due(rows_before: int, rows: int) -> bool:
    return any(rows_before < milestone <= rows for milestone in MILESTONES)


def cross_validated(
    fit: Fit,
    in_use: Parameters,
    rivals: Sequence[Parameters],
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    seed: int,
) -> Parameters:
    rivals = [rival for rival in rivals if rival != in_use]
    if not rivals:
        return in_use
    sample = np.random.default_rng(seed).permutation(len(matrix))[:SAMPLE_ROWS]
    sample = sample[np.argsort(members[sample].argmax(axis=1), kind="stable")]  # stratified
    folds = [sample[fold::FOLDS] for fold in range(FOLDS)]

    def losses(parameters: Parameters) -> Floats:
        parts = []
        for held_out in folds:
            rest = np.setdiff1d(sample, held_out)
            scores = fit(matrix.take(rest), members[rest], parameters).scores(matrix.take(held_out))
            parts.append(_losses(scores, members[held_out], exclusive))
        return np.concatenate(parts)

    to_beat = losses(in_use)
    gains = np.array([to_beat - losses(rival) for rival in rivals], np.float64)
    sure_gains = gains.mean(axis=1) - STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(len(sample))
    return rivals[int(sure_gains.argmax())] if sure_gains.max() > 0 else in_use


def _losses(scores: Scores, members: Flags, exclusive: bool) -> Floats:
    """Each row's errors.

    Likelihood would mislead: rows picked for lying on the boundary are best fitted by a model
    that says "even odds" to everything.
    """
    if exclusive:
        return (~members[np.arange(len(members)), scores.best()[0]]).astype(np.float32)
    errors: Floats = (scores.each()[0] != members).sum(axis=1, dtype=np.float32)
    return errors
