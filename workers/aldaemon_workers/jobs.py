"""The jobs that a worker runs. Running a job twice writes the same artifact.

Each job is given the name of the artifact that describes it, and the number of a shard or part.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np

from aldaemon.artifacts.checksum import stated_checksum
from aldaemon.artifacts.manifests import (
    SHARD_SIZES,
    RoundOrder,
    Setup,
    fingerprint,
    items_at,
    model_of,
    outcome_of,
    shortlist_of,
    unbundle_items,
)
from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Recipe
from aldaemon.encoders import content_key
from aldaemon.encoders.fine_tuning import TunedEncoder
from aldaemon.errors import DamagedArtifact
from aldaemon.learning.arrays import space_sample
from aldaemon.learning.blending import blend
from aldaemon.learning.features import chunks, fit_space, space_state
from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import RoundOutcome
from aldaemon.learning.sample_round import sample_round
from aldaemon.learning.selection.batch import Shortlist, shortlist
from aldaemon.learning.trained import Trained
from aldaemon.records import Item
from aldaemon_workers.cache import Paused, WorkerCache
from aldaemon_workers.embedding import SharedEmbeddings
from aldaemon_workers.fine_tuning import supervise

_MAX_SAMPLE_BYTES = 64 * MEBIBYTE
_saver = ThreadPoolExecutor(1, thread_name_prefix="saver")


def _whole_round(cache: WorkerCache, name: str, _: int) -> None:
    """Train, score the pool and select a batch. The model is saved while the pool is scored."""
    order, setup, recipe = _read_order(cache, name)
    previous, corpus = _previous_model(cache, order), cache.corpus(setup)
    trained = train(recipe, corpus, order.request, cache.names(setup, recipe))
    saving = _saver.submit(cache.save_model, model_of(name), trained, setup, order.request)
    outcome = conclude(trained, previous, corpus, order.request)
    saving.result()
    cache.store.write(outcome_of(name), outcome)


def _train(cache: WorkerCache, name: str, _: int) -> None:
    """Start a round whose scoring several workers share. `_score_part` and `_conclude` follow."""
    order, setup, recipe = _read_order(cache, name)
    trained = train(recipe, cache.corpus(setup), order.request, cache.names(setup, recipe))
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
    items, embed = unbundle_items(order.sample), _shared(cache, setup, recipe, cache.note_progress)
    outcome = sample_round(recipe, items, order.request, embed, embed.has if embed else None)
    cache.store.write(outcome_of(name), outcome)


def _refit(cache: WorkerCache, name: str, _: int) -> None:
    """Train a model and score it on the audit sample, without scoring the pool."""
    order, setup, recipe = _read_order(cache, name)
    corpus, request = cache.corpus(setup), order.request
    trained = train(recipe, corpus, request, cache.names(setup, recipe))
    tuned = cache.store.read(order.tuned) if order.tuned else None
    cache.save_model(model_of(name), trained, setup, request, tuned)
    outcome = RoundOutcome([])
    if rows := request.audit.rows:
        block, prediction = corpus.take(rows), None
        if tuned and (encoders := cache.encoders(setup, recipe)):
            opinion = TunedEncoder.restore(tuned).load(recipe, encoders)
            prediction = blend(trained, block, opinion(items_at(cache.store, setup, rows)))
        predicted, classes = trained.suggest(block, prediction)[0], trained.among_seen().classes
        outcome.audit = estimate(trained.task, classes, request.audit.labels, predicted)
    cache.store.write(outcome_of(name), outcome)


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
    embed = _shared(cache, setup, recipe, partial(_note_or_pause, cache))
    space = fit_space(recipe, _sample_for_space(cache, setup, recipe.seed), embed)
    if setup.space not in cache.store:  # or else features may already rest on another's axes
        cache.store.write(setup.space, space_state(space))


def _featurise(cache: WorkerCache, setup_name: str, number: int) -> None:
    setup, recipe = cache.setup(setup_name)
    shard, space = setup.shards[number], cache.space(setup)
    items = unbundle_items(cache.store.read(shard.items))
    if (embed := _shared(cache, setup, recipe)) is None:
        cache.store.write(setup.features(shard), space.transform(items).state())
        return
    # Each chunk is stored, so that a crash or a pause for a round loses no work. Chunks begin
    # where the smallest shards do, so that they still fit when a growing pool's shards are merged.
    projected, axes = [], stated_checksum(cache.store.path(setup.space))
    for start in range(0, len(items), SHARD_SIZES[-1]):
        group = items[start : start + SHARD_SIZES[-1]]
        parts = list(chunks(recipe, group))
        for done, chunk in enumerate(parts, 1):
            keys = list(map(content_key, chunk))
            name = f"embedded-{shard.start + start}-{fingerprint(axes, keys)}"
            with suppress(DamagedArtifact):
                projected.append(np.array(cache.store.read(name)["projected"]))
                continue
            projected.append(space.project(embed(chunk)))
            cache.store.write(name, {"projected": projected[-1]})
            _note_or_pause(cache, start + len(group) * done // len(parts))
    block = space.transform(items, np.concatenate(projected))
    cache.store.write(setup.features(shard), block.state())


def _note_or_pause(cache: WorkerCache, done: int) -> None:
    cache.note_progress(done)
    if cache.is_round_waiting():
        raise Paused


def _shared(
    cache: WorkerCache,
    setup: Setup,
    recipe: Recipe,
    on_embedded: Callable[[int], None] | None = None,
) -> SharedEmbeddings | None:
    if (encoders := cache.encoders(setup, recipe)) is None:
        return None
    return SharedEmbeddings(cache.store, encoders, setup.encoder or "", on_embedded)


def _sample_for_space(cache: WorkerCache, setup: Setup, seed: int) -> list[Item]:
    """Return the same items in the same random order, however much the pool has grown since."""
    rows = space_sample(setup.space_rows, seed)
    shards = [shard for shard in setup.shards if shard.start < setup.space_rows]
    bundles = (cache.store.read(shard.items) for shard in shards)
    lengths = np.concatenate([np.diff(bundle["offsets"]) for bundle in bundles])[rows]
    rows = rows[: max(int(np.searchsorted(np.cumsum(lengths), _MAX_SAMPLE_BYTES)), 1)]
    return items_at(cache.store, setup, rows.tolist())


# A worker runs nothing else, whatever arrives on its queues.
JOBS: dict[str, Callable[[WorkerCache, str, int], None]] = {
    "whole_round": _whole_round,
    "train": _train,
    "score_part": _score_part,
    "conclude": _conclude,
    "sample_round": _sample_round,
    "refit": _refit,
    "fine_tune": supervise,
    "fit_space": _fit_space,
    "featurise": _featurise,
}
