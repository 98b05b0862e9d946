"""Jobs that fit the feature space and featurise the pool."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from aldaemon.artifacts.manifests import EMBEDDING_CHUNK, Setup, fingerprint, unbundle_items
from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Recipe
from aldaemon.errors import DamagedArtifact
from aldaemon.learning.arrays import Floats
from aldaemon.learning.features import fit_space, space_state
from aldaemon.learning.plan import SPACE_SAMPLE_EMBEDDINGS, SPACE_SAMPLE_ITEMS
from aldaemon.records import Item
from aldaemon_workers.cache import Paused, WorkerCache

_MOST_SAMPLE_BYTES = 64 * MEBIBYTE


def fit_the_space(cache: WorkerCache, setup_name: str, _: int) -> None:
    setup, recipe = cache.setup(setup_name)
    sample = _sample(cache, setup, recipe.seed)
    embeddings = _embeddings(cache, setup, recipe, sample[:SPACE_SAMPLE_EMBEDDINGS], 0)
    cache.store.write(setup.space, space_state(fit_space(recipe, sample, embeddings)))


def featurise(cache: WorkerCache, setup_name: str, number: int) -> None:
    setup, recipe = cache.setup(setup_name)
    shard = setup.shards[number]
    items = unbundle_items(cache.store.read(shard.items))
    embeddings = _embeddings(cache, setup, recipe, items, shard.start)
    cache.store.write(
        setup.features(shard), cache.space(setup).transform(items, embeddings).state()
    )


def _sample(cache: WorkerCache, setup: Setup, seed: int) -> list[Item]:
    """The same items in the same random order, however the pool has grown since."""
    size = min(setup.space_rows, SPACE_SAMPLE_ITEMS)
    rows = np.random.default_rng(seed).choice(setup.space_rows, size, replace=False)
    shards = [shard for shard in setup.shards if shard.start < setup.space_rows]
    bundles = [cache.store.read(shard.items) for shard in shards]
    owners = np.searchsorted([shard.stop for shard in shards], rows, side="right")
    lengths = np.zeros(size, np.int64)
    for number, (shard, bundle) in enumerate(zip(shards, bundles, strict=True)):
        lengths[owners == number] = np.diff(bundle["offsets"])[rows[owners == number] - shard.start]
    size = max(int(np.searchsorted(np.cumsum(lengths), _MOST_SAMPLE_BYTES)), 1)
    rows, owners = rows[:size], owners[:size]
    found: dict[int, Item] = {}
    for number, (shard, bundle) in enumerate(zip(shards, bundles, strict=True)):
        own = rows[owners == number]
        items = unbundle_items(bundle, (own - shard.start).tolist())
        found.update(zip(own.tolist(), items, strict=True))
    return [found[row] for row in rows.tolist()]


def _embeddings(
    cache: WorkerCache, setup: Setup, recipe: Recipe, items: Sequence[Item], first_row: int
) -> Floats | None:
    """Stored a chunk at a time, so that neither a crash nor a waiting round wastes any."""
    if (embed := cache.embed(setup, recipe)) is None:
        return None
    features = recipe.features
    chunks = []
    for start in range(0, len(items), EMBEDDING_CHUNK):
        texts = [item.display_text for item in items[start : start + EMBEDDING_CHUNK]]
        key = fingerprint(setup.encoder, features.prefix, features.max_tokens, texts)
        name = f"embedded-{first_row + start}-{key}"
        with suppress(DamagedArtifact):
            chunks.append(np.array(cache.store.read(name)))
            continue
        chunks.append(embed(texts))
        cache.store.write(name, chunks[-1])
        cache.note_progress(start + len(texts))
        if cache.is_round_waiting():
            raise Paused
    return np.concatenate(chunks)
