"""Feature spaces, which turn items into blocks of features."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import regex

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed, Floats, State
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.projected import ProjectedSpace
from aldaemon.learning.features.projection import Projection
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.tokens import TokenSpace
from aldaemon.learning.features.vectors import EmbeddingSpace, VectorSpace
from aldaemon.learning.features.words import WordSpace
from aldaemon.records import Item

_FORMS: dict[str, type[FeatureSpace]] = {
    space.form: space
    for space in (WordSpace, VectorSpace, EmbeddingSpace, TokenSpace, ProjectedSpace)
}
# How much of the sample is embedded to fit a space. For spans, the starts of many items are used.
_TEXTS_FOR_A_CENTRE = 512
_TEXTS_FOR_A_PROJECTION = 2000
_BYTES_FOR_TOKENS = 100_000
_FIRST_CHARACTERS, _FIRST_TOKENS = 1000, 200
# The work of embedding is estimated in bytes of text.
_BYTES_PER_ITEM = 30
_BYTES_PER_PIECE = 5
_CHUNK_BYTES = 16_000
# A longer document is embedded in passages. Text is cut before white space, which no token spans.
_PASSAGE_TOKENS = 3000
_PASSAGE = regex.compile(r"(?s).{1,16000}[^ \n]*")


def fit_space(
    recipe: Recipe,
    sample: Sequence[Item],
    embed: Embed | None = None,
    embeddings: Floats | None = None,
) -> FeatureSpace:
    """Fit the recipe's space on items in random order, whose `embeddings` may be known."""
    features = recipe.features
    if features.kind == "vectors":
        return VectorSpace.fit(sample)
    tokens = TokenSpace.fit(sample, recipe.selection.unit) if recipe.task == "spans" else None
    if not features.uses_embeddings:
        return tokens or WordSpace.fit(sample)
    assert embed
    # Embeddings capture rare words already, so common words get more weight than usual.
    has_words = not tokens and features.kind != "embeddings"
    words = WordSpace.fit(sample, idf_power=0.5) if has_words else None
    if embeddings is None:
        embedded = chunks(recipe, _embedded_part(recipe, sample))
        embeddings = np.concatenate([embed(chunk) for chunk in embedded])
    if not features.is_projected:
        return EmbeddingSpace(embeddings[:_TEXTS_FOR_A_CENTRE].mean(axis=0), words)
    projection = Projection.fit(embeddings, embed.parts, of_tokens=tokens is not None)
    return ProjectedSpace(projection, words, tokens)


def featurise(
    recipe: Recipe, space: FeatureSpace, items: Sequence[Item], embed: Embed | None
) -> Block:
    """Embed a chunk at a time, since embeddings take far more memory than their features."""
    if embed is None:
        return space.transform(items)
    projected = [space.project(embed(chunk)) for chunk in chunks(recipe, items)]
    return space.transform(items, np.concatenate(projected))


def embedding_cost(recipe: Recipe, item: Item) -> int:
    """Estimate the work of embedding an item, in bytes of text."""
    size = len(item.display_text.encode(errors="replace"))
    if recipe.task != "spans":
        size = min(size, _BYTES_PER_PIECE * recipe.features.max_tokens)
    return _BYTES_PER_ITEM + size


def chunks(recipe: Recipe, items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Split the items into one or more runs that each take a second or two to embed.

    For spans, a long document is split too, so only its tokens keep their order and number.
    """
    chunk: list[Item] = []
    cost = 0
    for item in chain.from_iterable(map(_passages, items)) if recipe.task == "spans" else items:
        if cost >= _CHUNK_BYTES:
            yield chunk
            chunk, cost = [], 0
        chunk.append(item)
        cost += embedding_cost(recipe, item)
    yield chunk


def space_state(space: FeatureSpace) -> State:
    return {"form": space.form, "state": space.state()}


def restore_space(state: State) -> FeatureSpace:
    return _FORMS[state["form"]].restore(state["state"])


def _passages(item: Item) -> list[Item]:
    if (tokens := item.tokens) is None:
        return [Item("", text) for text in _PASSAGE.findall(item.text or "")]
    starts = range(0, len(tokens), _PASSAGE_TOKENS)
    return [Item("", tokens=tokens[start : start + _PASSAGE_TOKENS]) for start in starts]


def _embedded_part(recipe: Recipe, sample: Sequence[Item]) -> Sequence[Item]:
    if not recipe.features.is_projected:
        return sample[:_TEXTS_FOR_A_CENTRE]
    sample = sample[:_TEXTS_FOR_A_PROJECTION]
    if recipe.task != "spans":
        return sample
    starts = [
        Item(
            "",
            item.text and item.text[:_FIRST_CHARACTERS],
            item.tokens and item.tokens[:_FIRST_TOKENS],
        )
        for item in sample
    ]
    costs = np.cumsum([embedding_cost(recipe, item) for item in starts])
    return starts[: np.searchsorted(costs, _BYTES_FOR_TOKENS) + 1]
