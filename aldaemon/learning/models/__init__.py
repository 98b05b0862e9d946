"""Classifiers, by the name that `model.kind` gives them."""

from aldaemon.config.model import Model
from aldaemon.learning.arrays import Flags, Floats, State
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.linear import LinearModel
from aldaemon.learning.models.maxent import fit_maxent
from aldaemon.learning.models.solver import LaneSVC

_FORMS: dict[str, type[Classifier]] = {model.form: model for model in (LinearModel,)}


def fit_classifier(
    settings: Model,
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    seed: int,
    weights: Floats | None = None,
) -> Classifier:
    """Train on `members[row, class]`. The same inputs always give the same classifier."""
    if settings.kind == "maxent":
        variance = settings.c or 10.0
        return fit_maxent(matrix, members, exclusive=exclusive, variance=variance, weights=weights)
    svm = LaneSVC(C=settings.c or 1.0, loss=settings.loss or "hinge")
    return svm.fit_members(matrix, members, exclusive=exclusive, weights=weights).model_


def classifier_state(classifier: Classifier) -> State:
    return {"form": classifier.form, "state": classifier.state()}


def restore_classifier(state: State) -> Classifier:
    return _FORMS[state["form"]].restore(state["state"])
