"""Feature spaces: items in, blocks of features out."""

from collections.abc import Sequence

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, State
from aldaemon.learning.features.embeddings import EmbeddingSpace
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.vectors import VectorSpace
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.spans.features import TokenSpace
from aldaemon.records import Item

_FORMS: dict[str, type[FeatureSpace]] = {
    space.form: space for space in (WordSpace, VectorSpace, EmbeddingSpace, TokenSpace)
}


def fit_space(
    recipe: Recipe, sample: Sequence[Item], embeddings: Floats | None = None
) -> FeatureSpace:
    """`embeddings`, if the recipe asks for them, are those of the first items of the sample."""
    if recipe.task == "spans":
        return TokenSpace.fit(sample, recipe.selection.unit)
    if recipe.features.kind == "vectors":
        return VectorSpace.fit(sample)
    if not recipe.features.uses_embeddings:
        return WordSpace.fit(sample)
    assert embeddings is not None
    # Embeddings know the rare words already; the common ones add the form of a text.
    words = None if recipe.features.kind == "embeddings" else WordSpace.fit(sample, idf_power=0.5)
    return EmbeddingSpace.fit(embeddings, words)


def space_state(space: FeatureSpace) -> State:
    return {"form": space.form, "state": space.state()}


def restore_space(state: State) -> FeatureSpace:
    return _FORMS[state["form"]].restore(state["state"])
