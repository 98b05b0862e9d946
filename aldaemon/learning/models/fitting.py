"""Training the kind of model that the settings name."""

from itertools import product
from typing import Any

from aldaemon.config.sections import DEFAULTS, Model
from aldaemon.learning.arrays import Flags
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.gaussian_svm import fit_gaussian, mean_squared_length
from aldaemon.learning.models.imported import ImportedModel
from aldaemon.learning.models.laplace import fit_laplace
from aldaemon.learning.models.linear_svm import fit_svm
from aldaemon.learning.models.maxent import fit_maxent
from aldaemon.learning.models.tuning import Parameters, cross_validated, is_due


def fit_classifier(
    settings: Model,
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    seed: int,
) -> Classifier:
    """Train on `members[row, class]`. The same inputs always give the same classifier.

    Parameters that `tuned` would search for keep their starting values if the settings lack them.
    """
    if settings.is_imported:
        return ImportedModel.fit(settings, matrix, members, exclusive=exclusive, seed=seed)
    starting = {name: values[0] for name, values in _grid(settings, matrix).items()}
    given = settings.model_dump(exclude_none=True)
    chosen: dict[str, Any] = {**DEFAULTS.get(settings.kind, {}), **starting, **given}
    c = chosen["c"]
    if settings.kind == "linear-svm":
        return fit_svm(matrix, members, exclusive=exclusive, c=c, loss=chosen["loss"])
    if settings.kind == "gaussian-svm":
        return fit_gaussian(matrix, members, exclusive=exclusive, c=c, gamma=chosen["gamma"])
    if chosen.get("prior") == "laplace":
        return fit_laplace(matrix, members, exclusive=exclusive, c=c, seed=seed)
    return fit_maxent(matrix, members, exclusive=exclusive, variance=c)


def tuned(
    settings: Model,
    matrix: Matrix,
    members: Flags,
    earlier: Parameters | None,
    *,
    exclusive: bool,
    seed: int,
) -> tuple[Model, Parameters]:
    """The settings with their open parameters filled in, and the record of that choice.

    `earlier` is the last round's record. It is empty for a model with nothing to choose.
    """
    grid = _grid(settings, matrix)
    if not grid:
        return settings, {}
    earlier = earlier if earlier and earlier.keys() == {*grid, "rows"} else None
    chosen = {name: earlier[name] if earlier else values[0] for name, values in grid.items()}
    rows = int(earlier["rows"]) if earlier else 0

    def fit(part: Matrix, answers: Flags, parameters: Parameters) -> Classifier:
        tried = settings.model_copy(update=parameters)
        return fit_classifier(tried, part, answers, exclusive=exclusive, seed=seed)

    if is_due(rows, len(matrix)):
        rivals = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
        chosen = cross_validated(
            fit, chosen, rivals, matrix, members, exclusive=exclusive, seed=seed
        )
        rows = len(matrix)
    return settings.model_copy(update=chosen), chosen | {"rows": float(rows)}


def _grid(settings: Model, matrix: Matrix) -> dict[str, list[float]]:
    """The values to try for each parameter that the settings leave open, the starting one first."""
    grid: dict[str, list[float]] = {}
    if settings.kind == "gaussian-svm":
        scale = mean_squared_length(matrix)
        gammas = [float(f"{width / scale:.2g}") for width in (0.5, 0.125, 0.25, 1, 2, 4)]
        grid = {"c": [4.0, 1.0, 16.0], "gamma": gammas}
    elif settings.kind == "bayesian-logistic":
        grid = {"c": [30.0, 3.0, 10.0, 100.0, 300.0]}
    return {name: values for name, values in grid.items() if getattr(settings, name) is None}
