"""Choosing a model's unset parameters by cross-validation.

Vlachos chooses them once, on labels that a live project does not have yet. Here they are searched
only when the labels pass a milestone, so that confidences stay comparable from round to round.
"""

from itertools import product
from typing import TypeAlias

import numpy as np

from aldaemon.config.sections import Model
from aldaemon.learning.arrays import Flags, Floats
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import fit_classifier, parameter_grid

MILESTONES = (200, 1000)  # training rows
SAMPLE_ROWS = 1000
FOLDS = 3
# The best of many candidates may win by luck, so it must win by this many standard errors.
STANDARD_ERRORS = 2

Parameters: TypeAlias = dict[str, float]


def tuned(
    settings: Model,
    matrix: Matrix,
    members: Flags,
    earlier: Parameters | None,
    *,
    exclusive: bool,
    seed: int,
) -> tuple[Model, Parameters]:
    """Return the settings with their unset parameters filled in, and a record of the choice.

    `earlier` is the last round's record. A record is empty if the model has nothing to choose.
    """
    grid = parameter_grid(settings, matrix)
    if not grid:
        return settings, {}
    earlier = earlier if earlier and earlier.keys() == {*grid, "rows"} else None
    chosen = {name: earlier[name] if earlier else values[0] for name, values in grid.items()}
    rows = int(earlier["rows"]) if earlier else 0
    if any(rows < milestone <= len(matrix) for milestone in MILESTONES):
        points = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
        candidates = [chosen, *(point for point in points if point != chosen)]
        models = [settings.model_copy(update=candidate) for candidate in candidates]
        errors = np.array([_errors(model, matrix, members, exclusive, seed) for model in models])
        chosen, rows = candidates[_clear_winner(errors)], len(matrix)
    return settings.model_copy(update=chosen), chosen | {"rows": float(rows)}


def _clear_winner(errors: Floats) -> int:
    """Return the best candidate in `errors[candidate, row]`, or 0 if none clearly beats that."""
    gains = (errors[0] - errors).astype(np.float64)
    noise = STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(errors.shape[1])
    return int((gains.mean(axis=1) - noise).argmax())


def _errors(settings: Model, matrix: Matrix, members: Flags, exclusive: bool, seed: int) -> Floats:
    """Count the errors on each row of a sample, by stratified cross-validation.

    Likelihood would mislead, because rows that were selected for lying on the boundary are best
    fitted by a model that gives even odds to everything.
    """
    sample = np.random.default_rng(seed).permutation(len(matrix))[:SAMPLE_ROWS]
    sample = sample[np.argsort(members[sample].argmax(axis=1), kind="stable")]
    errors = []
    for held_out in (sample[fold::FOLDS] for fold in range(FOLDS)):
        rest = np.setdiff1d(sample, held_out)
        training = matrix.take(rest), members[rest]
        classifier = fit_classifier(settings, *training, exclusive=exclusive, seed=seed)
        scores = classifier.scores(matrix.take(held_out))
        if exclusive:
            errors.append(~members[held_out, scores.best()[0]])
        else:
            errors.append((scores.each()[0] != members[held_out]).sum(axis=1))
    return np.concatenate(errors).astype(np.float32)
