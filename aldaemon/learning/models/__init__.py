"""Classifiers: training the kind that `model.kind` names, and storing it."""

from typing import Any

from aldaemon.config.sections import DEFAULTS, Model
from aldaemon.learning.arrays import Flags, State
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.gaussian_svm import GaussianModel, fit_gaussian, mean_squared_length
from aldaemon.learning.models.imported import ImportedModel
from aldaemon.learning.models.laplace import fit_laplace
from aldaemon.learning.models.linear import LinearModel
from aldaemon.learning.models.linear_svm import fit_svm
from aldaemon.learning.models.maxent import fit_maxent

_FORMS: dict[str, type[Classifier]] = {
    model.form: model for model in (LinearModel, GaussianModel, ImportedModel)
}


def fit_classifier(
    settings: Model, matrix: Matrix, members: Flags, *, exclusive: bool, seed: int
) -> Classifier:
    """Train on `members[row, class]`. The same inputs always give the same classifier."""
    if settings.kind != "linear-svm":
        matrix = matrix.in_floats()
    if settings.is_imported:
        return ImportedModel.fit(settings, matrix, members, exclusive=exclusive, seed=seed)
    starting = {name: values[0] for name, values in parameter_grid(settings, matrix).items()}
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


def parameter_grid(settings: Model, matrix: Matrix) -> dict[str, list[float]]:
    """Return the values to try for each unset parameter. The first is used until it is tuned."""
    grid: dict[str, list[float]] = {}
    if settings.kind == "gaussian-svm":
        scale = mean_squared_length(matrix)
        gammas = [float(f"{width / scale:.2g}") for width in (0.5, 0.125, 0.25, 1, 2, 4)]
        grid = {"c": [4.0, 1.0, 16.0], "gamma": gammas}
    elif settings.kind == "bayesian-logistic":
        grid = {"c": [30.0, 3.0, 10.0, 100.0, 300.0]}
    return {name: values for name, values in grid.items() if getattr(settings, name) is None}


def classifier_state(classifier: Classifier) -> State:
    return {"form": classifier.form, "state": classifier.state()}


def restore_classifier(state: State) -> Classifier:
    return _FORMS[state["form"]].restore(state["state"])
