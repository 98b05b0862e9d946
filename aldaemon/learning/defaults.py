"""The settings that depend on the task and on what the pool holds."""

from typing import TypeVar

from aldaemon.config import Recipe
from aldaemon.errors import ConfigError

RecipeT = TypeVar("RecipeT", bound=Recipe)


def for_pool(recipe: RecipeT, content_kind: str) -> RecipeT:
    """Fill in `features.kind`, or refuse one that cannot read this pool."""
    if content_kind == "vector" and recipe.task == "spans":
        raise ConfigError('task "spans" needs items with text or tokens, but the pool has vectors')
    allowed, because = ["words+embeddings", "words", "embeddings"], "a pool of texts"
    if content_kind == "vector":
        allowed, because = ["vectors"], "a pool of vectors"
    elif recipe.task == "spans":
        allowed, because = ["words"], 'task "spans"'
    kind = recipe.features.kind or allowed[0]
    if kind not in allowed:
        choices = " or ".join(f'"{choice}"' for choice in allowed)
        raise ConfigError(f'features.kind should be {choices} for {because}, got "{kind}"')
    return recipe.model_copy(update={"features": recipe.features.model_copy(update={"kind": kind})})
