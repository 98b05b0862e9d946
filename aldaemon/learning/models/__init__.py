"""Classifiers, by the name that `model.kind` gives them."""

from aldaemon.learning.arrays import State
from aldaemon.learning.models.checking import check_model
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.fitting import fit_classifier, tuned
from aldaemon.learning.models.gaussian_svm import GaussianModel
from aldaemon.learning.models.imported import ImportedModel
from aldaemon.learning.models.linear import LinearModel

__all__ = ["check_model", "classifier_state", "fit_classifier", "restore_classifier", "tuned"]

_FORMS: dict[str, type[Classifier]] = {
    model.form: model for model in (LinearModel, GaussianModel, ImportedModel)
}


def classifier_state(classifier: Classifier) -> State:
    return {"form": classifier.form, "state": classifier.state()}


def restore_classifier(state: State) -> Classifier:
    return _FORMS[state["form"]].restore(state["state"])
