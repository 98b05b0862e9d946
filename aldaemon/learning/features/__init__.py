"""Feature spaces, which turn items into blocks of features."""

from collections.abc import Sequence

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.tokens import TokenSpace
from aldaemon.learning.features.vectors import EmbeddingSpace, VectorSpace
from aldaemon.learning.features.words import WordSpace
from aldaemon.records import Item

_FORMS: dict[str, type[FeatureSpace]] = {
    space.form: space for space in (WordSpace, VectorSpace, EmbeddingSpace, TokenSpace)
}


def fit_space(
    recipe: Recipe, sample: Sequence[Item], embeddings: Floats | None = None
) -> FeatureSpace:
    """Fit the recipe's space. `embeddings`, if it uses them, are for the sample's first items."""
    if recipe.task == "spans":
        return TokenSpace.fit(sample, recipe.selection.unit)
    if recipe.features.kind == "vectors":
        return VectorSpace.fit(sample)
    if not recipe.features.uses_embeddings:
        return WordSpace.fit(sample)
    assert embeddings is not None
    # Embeddings capture rare words already, so common words get more weight than usual.
    words = None if recipe.features.kind == "embeddings" else WordSpace.fit(sample, idf_power=0.5)
    return EmbeddingSpace.fit(embeddings, words)


def space_state(space: FeatureSpace) -> State:
    return {"form": space.form, "state": space.state()}


def restore_space(state: State) -> FeatureSpace:
    return _FORMS[state["form"]].restore(state["state"])
