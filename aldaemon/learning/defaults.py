"""The settings that depend on the task and on what the pool holds."""

from typing import TypeVar

from aldaemon.config import Recipe
from aldaemon.errors import ConfigError

RecipeT = TypeVar("RecipeT", bound=Recipe)


def for_pool(recipe: RecipeT, content_kind: str) -> RecipeT:
    """Fill in `features.kind`, or refuse one that cannot read this pool."""
    has_vectors = content_kind == "vector"
    if has_vectors and recipe.task == "spans":
        raise ConfigError('task "spans" needs items with text or tokens, but the pool has vectors')
    kind = recipe.features.kind or ("vectors" if has_vectors else "words")
    if has_vectors != (kind == "vectors"):
        allowed = '"vectors"' if has_vectors else '"words", "words+embeddings" or "embeddings"'
        raise ConfigError(
            f'features.kind should be {allowed} for a pool of {content_kind} items, got "{kind}"'
        )
    return recipe.model_copy(update={"features": recipe.features.model_copy(update={"kind": kind})})
