"""Trying an imported classifier on a small made-up problem, before anyone labels for it."""

import warnings

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.errors import ConfigError
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.imported import ImportedModel
from aldaemon.learning.models.importing import new_estimator


def check_model(recipe: Recipe) -> None:
    """Raise ConfigError unless the recipe's model can be made, trained, stored and loaded."""
    settings = recipe.model
    if not settings.is_imported:
        return
    estimator = new_estimator(settings, recipe.seed)
    if "low-entropy" in recipe.stopping.rules and not hasattr(estimator, "predict_proba"):
        raise ConfigError(
            f'stopping.rules: "low-entropy" needs probabilities, and {settings.kind} '
            "has no predict_proba"
        )
    positive_only = estimator.__sklearn_tags__().input_tags.positive_only
    if positive_only and recipe.features.kind not in (None, "words"):
        raise ConfigError(
            f"model.kind: {settings.kind} takes no negative values, and the features "
            f'"{recipe.features.kind}" have some; for texts, set features.kind = "words"'
        )
    members = np.arange(120)[:, None] % 2 == np.arange(2)
    rows = np.random.default_rng(0).random((len(members), 8)) + np.tile(members, 4)
    with warnings.catch_warnings(action="ignore"):
        model = ImportedModel.fit(
            settings, Matrix.of(rows), members, exclusive=True, seed=recipe.seed
        )
        ImportedModel.restore(model.state())
