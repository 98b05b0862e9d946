"""The values of unset settings, and the version numbers of the learning methods."""

from collections.abc import Mapping
from typing import Any, TypeVar

from aldaemon.config.sections import DEFAULTS
from aldaemon.config.settings import Recipe
from aldaemon.errors import ConfigError, short_repr
from aldaemon.learning.stopping import curve

RecipeT = TypeVar("RecipeT", bound=Recipe)

# Raise this with any change to features, models or selection that changes their results.
METHOD = 1
# Raise this instead if only the Gaussian SVM's results change, so that other projects go on.
GAUSSIAN_SVM_METHOD = 2


def for_pool(recipe: RecipeT, content_kind: str) -> RecipeT:
    """Fill in `features.kind`, or reject a kind that cannot read this pool."""
    if content_kind == "vector" and recipe.task == "spans":
        raise ConfigError('task "spans" needs items with text or tokens, but the pool has vectors')
    allowed, because = ["words+embeddings", "words", "embeddings"], "a pool of texts"
    if content_kind == "vector":
        allowed, because = ["vectors"], "a pool of vectors"
    elif recipe.task == "spans":
        allowed, because = ["words+embeddings", "words"], 'task "spans"'
        if recipe.selection.unit == "token":  # Vlachos's method keeps to his features by default
            allowed.reverse()
        if recipe.features.version == 1:
            allowed, because = ["words"], 'task "spans" with features.version = 1'
    kind = recipe.features.kind or allowed[0]
    if kind not in allowed:
        choices = " or ".join(f'"{choice}"' for choice in allowed)
        raise ConfigError(f'features.kind should be {choices} for {because}, got "{kind}"')
    features = recipe.features.model_copy(update={"kind": kind})
    recipe = recipe.model_copy(update={"features": features})
    _check_descriptions(recipe)
    return recipe


def model_defaults(
    recipe: Recipe, defaults: Mapping[str, Mapping[str, Any]] = DEFAULTS
) -> dict[str, Any]:
    """Return the values of the model's unset settings. Some differ when sentences are tagged."""
    model = recipe.model
    values = defaults.get(model.kind, {})
    if recipe.task == "spans" and recipe.selection.unit == "sentence":
        values = defaults.get(f"{model.kind} for sentences", values)
    return {key: value for key, value in values.items() if getattr(model, key) is None}


def built_in_values(recipe: Recipe) -> dict[str, Any]:
    """Return the constants that affect a recipe's results. A change in one restarts the curve."""
    thresholds = {name.lower(): value for name, value in vars(curve).items() if name.isupper()}
    values = {"method": METHOD, **thresholds}
    if recipe.model.kind == "gaussian-svm":
        values["gaussian_svm_method"] = GAUSSIAN_SVM_METHOD
    return values


def diversifies(recipe: Recipe) -> bool:
    """Whether a classification project diversifies its batches. Spans have their own method."""
    selection = recipe.selection
    return selection.diversify and selection.strategy == "uncertainty" and recipe.task != "spans"


def names_teach(recipe: Recipe) -> bool:
    """Whether the labels' names are trained on. A token's vector is not comparable with a name."""
    return recipe.features.is_projected and recipe.task != "spans"


def _check_descriptions(recipe: Recipe) -> None:
    for name in recipe.features.descriptions:
        if recipe.features.kind == "vectors" or not (diversifies(recipe) or names_teach(recipe)):
            raise ConfigError(
                "features.descriptions: can be used only for classifying texts, with embeddings "
                'or with selection.strategy = "uncertainty" and selection.diversify = true'
            )
        if recipe.labels and name not in recipe.labels:
            raise ConfigError(
                f"features.descriptions: {short_repr(name)} is not one of "
                f"{short_repr(recipe.labels)}"
            )
