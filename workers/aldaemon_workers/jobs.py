"""The jobs that a worker runs. Running a job twice writes the same artifact.

Each job is given the name of the artifact that describes it, and the number of a shard or part.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from aldaemon.artifacts.manifests import (
    EMBEDDING_CHUNK,
    RoundOrder,
    Setup,
    fingerprint,
    model_of,
    outcome_of,
    shortlist_of,
    unbundle_items,
)
from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Recipe
from aldaemon.errors import DamagedArtifact
from aldaemon.learning.arrays import Floats
from aldaemon.learning.features import fit_space, space_state
from aldaemon.learning.round import conclude, sample_round, train
from aldaemon.learning.round_types import SPACE_SAMPLE_EMBEDDINGS, SPACE_SAMPLE_ITEMS
from aldaemon.learning.selection.batch import Shortlist, shortlist
from aldaemon.learning.trained import Trained
from aldaemon.records import Item
from aldaemon_workers.cache import Paused, WorkerCache

_MAX_SAMPLE_BYTES = 64 * MEBIBYTE
_saver = ThreadPoolExecutor(1, thread_name_prefix="saver")


def _whole_round(cache: WorkerCache, name: str, _: int) -> None:
    """Train, score the pool and select a batch. The model is saved while the pool is scored."""
    order, setup, recipe = _read_order(cache, name)
    previous, corpus = _previous_model(cache, order), cache.corpus(setup)
    trained = train(recipe, corpus, order.request)
    saving = _saver.submit(cache.save_model, model_of(name), trained, setup, order.request)
    outcome = conclude(trained, previous, corpus, order.request)
    saving.result()
    cache.store.write(outcome_of(name), outcome)


def _train(cache: WorkerCache, name: str, _: int) -> None:
    """Start a round whose scoring several workers share. `_score_part` and `_conclude` follow."""
    order, setup, recipe = _read_order(cache, name)
    trained = train(recipe, cache.corpus(setup), order.request)
    cache.save_model(model_of(name), trained, setup, order.request)


def _score_part(cache: WorkerCache, name: str, part: int) -> None:
    order, setup, _ = _read_order(cache, name)
    trained = cache.model(model_of(name))
    best = shortlist(trained, cache.corpus(setup), order.request, order.parts[part])
    cache.store.write(shortlist_of(name, part), vars(best))


def _conclude(cache: WorkerCache, name: str, _: int) -> None:
    order, setup, _recipe = _read_order(cache, name)
    trained, previous = cache.model(model_of(name)), _previous_model(cache, order)
    stored = (cache.store.read(shortlist_of(name, part)) for part in range(len(order.parts)))
    best = Shortlist.merge([Shortlist(**part) for part in stored], order.request)
    outcome = conclude(trained, previous, cache.corpus(setup), order.request, best)
    cache.store.write(outcome_of(name), outcome)


def _sample_round(cache: WorkerCache, name: str, _: int) -> None:
    order, setup, recipe = _read_order(cache, name)
    items, embed = unbundle_items(order.sample), cache.embed(setup, recipe)
    cache.store.write(outcome_of(name), sample_round(recipe, items, order.request, embed))


def _refit(cache: WorkerCache, name: str, _: int) -> None:
    """Train a model and score it on the audit sample, without scoring the pool."""
    order, setup, recipe = _read_order(cache, name)
    corpus, nothing = cache.corpus(setup), Shortlist(np.empty(0, np.int64), np.empty(0, np.float32))
    trained = train(recipe, corpus, order.request)
    cache.save_model(model_of(name), trained, setup, order.request)
    cache.store.write(outcome_of(name), conclude(trained, None, corpus, order.request, nothing))


def _read_order(cache: WorkerCache, name: str) -> tuple[RoundOrder, Setup, Recipe]:
    order = cache.store.read(name, RoundOrder)
    return order, *cache.setup(order.setup)


def _previous_model(cache: WorkerCache, order: RoundOrder) -> Trained | None:
    # It is only used to measure contradictory information, so losing it must not fail the round.
    with suppress(DamagedArtifact):
        if order.previous_model:
            return cache.model(order.previous_model)
    return None


def _fit_space(cache: WorkerCache, setup_name: str, _: int) -> None:
    setup, recipe = cache.setup(setup_name)
    sample = _sample_for_space(cache, setup, recipe.seed)
    embeddings = _embeddings(cache, setup, recipe, sample[:SPACE_SAMPLE_EMBEDDINGS], 0)
    cache.store.write(setup.space, space_state(fit_space(recipe, sample, embeddings)))


def _featurise(cache: WorkerCache, setup_name: str, number: int) -> None:
    setup, recipe = cache.setup(setup_name)
    shard = setup.shards[number]
    items = unbundle_items(cache.store.read(shard.items))
    embeddings = _embeddings(cache, setup, recipe, items, shard.start)
    block = cache.space(setup).transform(items, embeddings)
    cache.store.write(setup.features(shard), block.state())


def _sample_for_space(cache: WorkerCache, setup: Setup, seed: int) -> list[Item]:
    """Return the same items in the same random order, however much the pool has grown since."""
    size = min(setup.space_rows, SPACE_SAMPLE_ITEMS)
    rows = np.random.default_rng(seed).choice(setup.space_rows, size, replace=False)
    shards = [shard for shard in setup.shards if shard.start < setup.space_rows]
    bundles = [cache.store.read(shard.items) for shard in shards]
    lengths = np.concatenate([np.diff(bundle["offsets"]) for bundle in bundles])[rows]
    rows = rows[: max(int(np.searchsorted(np.cumsum(lengths), _MAX_SAMPLE_BYTES)), 1)]
    found: dict[int, Item] = {}
    for shard, bundle in zip(shards, bundles, strict=True):
        own = rows[(shard.start <= rows) & (rows < shard.stop)]
        items = unbundle_items(bundle, (own - shard.start).tolist())
        found.update(zip(own.tolist(), items, strict=True))
    return [found[row] for row in rows.tolist()]


def _embeddings(
    cache: WorkerCache, setup: Setup, recipe: Recipe, items: Sequence[Item], first_row: int
) -> Floats | None:
    """Store each chunk as it is embedded, so that a crash or a pause for a round loses no work."""
    if (embed := cache.embed(setup, recipe)) is None:
        return None
    features = recipe.features
    chunks = []
    for start in range(0, len(items), EMBEDDING_CHUNK):
        chunk = items[start : start + EMBEDDING_CHUNK]
        texts = [item.display_text for item in chunk]
        key = fingerprint(setup.encoder, features.prefix, features.max_tokens, texts)
        name = f"embedded-{first_row + start}-{key}"
        with suppress(DamagedArtifact):
            chunks.append(np.array(cache.store.read(name)))
            continue
        chunks.append(embed(chunk))
        cache.store.write(name, chunks[-1])
        cache.note_progress(start + len(chunk))
        if cache.is_round_waiting():
            raise Paused
    return np.concatenate(chunks)


# A worker runs nothing else, whatever arrives on its queues.
JOBS: dict[str, Callable[[WorkerCache, str, int], None]] = {
    "whole_round": _whole_round,
    "train": _train,
    "score_part": _score_part,
    "conclude": _conclude,
    "sample_round": _sample_round,
    "refit": _refit,
    "fit_space": _fit_space,
    "featurise": _featurise,
}
