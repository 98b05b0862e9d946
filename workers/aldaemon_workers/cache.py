"""What a worker keeps between jobs: mapped features, the feature space and recent models."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from aldaemon.artifacts.manifests import Setup
from aldaemon.artifacts.store import Store, release
from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.project import Project
from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.learning.arrays import State
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.features import restore_space, space_state
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.label_names import LabelNames, NameSource
from aldaemon.learning.round_types import RoundRequest
from aldaemon.learning.trained import Trained

Loaded = TypeVar("Loaded")

_MODELS_KEPT = 2
# Features past this size are unmapped after each use, which costs a little time in each round.
_MAPPED_BYTES = 600 * MEBIBYTE
_MAPPED_BYTES_BESIDE_ENCODERS = 300 * MEBIBYTE


class Paused(Exception):
    """A background job has paused so that a round can run. Its work so far is stored."""


class WorkerCache:
    def __init__(
        self,
        project: Project,
        note_progress: Callable[[int], None] = lambda _: None,
        is_round_waiting: Callable[[], bool] = lambda: False,
        is_any_job_waiting: Callable[[], bool] = lambda: False,
    ) -> None:
        self.store = Store(project.artifacts)
        self.note_progress, self.is_round_waiting = note_progress, is_round_waiting
        self.project, self.is_any_job_waiting = project, is_any_job_waiting
        self._cache: dict[str, tuple[object, Any]] = {}
        self._setup_name = ""
        self._corpus: Corpus | None = None
        self._encoders: tuple[str, Encoders] | None = None
        self._names: tuple[object, NameSource] | None = None

    def setup(self, name: str) -> tuple[Setup, Recipe]:
        def load() -> tuple[Setup, Recipe]:
            setup = self.store.read(name, Setup)
            return setup, Recipe.model_validate(setup.recipe)

        setup, recipe = self._cached(name, load)
        if name != self._setup_name:
            needed = {name, setup.space, *map(setup.features, setup.shards)}
            self._cache = {key: kept for key, kept in self._cache.items() if key in needed}
            self._setup_name = name
        return setup, recipe

    def space(self, setup: Setup) -> FeatureSpace:
        return self._cached(setup.space, lambda: restore_space(self.store.read(setup.space)))

    def corpus(self, setup: Setup) -> Corpus:
        blocks, size = [], 0
        kept = 0  # how many blocks may stay in this worker's memory
        for shard in setup.shards:
            blocks.append(self._block(setup.features(shard)))
            matrix = blocks[-1].matrix
            size += matrix.dense.nbytes + 2 * matrix.values.nbytes
            kept += size <= (_MAPPED_BYTES_BESIDE_ENCODERS if setup.encoder else _MAPPED_BYTES)
        if self._corpus is None or list(map(id, blocks)) != list(map(id, self._corpus.blocks)):
            self._corpus = Corpus(blocks, partial(_release_from, kept, blocks))
        return self._corpus

    def model(self, name: str) -> Trained:
        trained = self._cached(name, lambda: Trained.restore(self.store.read(name)["trained"]))
        self._forget_old_models()
        return trained

    def save_model(
        self,
        name: str,
        trained: Trained,
        setup: Setup,
        request: RoundRequest,
        tuned: State | None = None,
    ) -> None:
        """Write the file that `aldaemon.load_model` reads."""
        state = {
            "trained": trained.state(),
            "space": space_state(self.space(setup)),
            "space_name": setup.space,
            "encoder": setup.encoder,
            "round": request.round,
            "labelled": len(request.training.rows),
            "tuned": tuned,
        }
        self.store.write(name, state)
        if name.startswith("round-"):  # no job reads a refit's model, so it is not cached
            self._cache[name] = (self._version(name), trained)
            self._forget_old_models()

    def encoders(self, setup: Setup, recipe: Recipe) -> Encoders | None:
        if setup.encoder is None:
            return None
        encoders = Encoders(recipe, self.project.root, setup.encoder)
        key = encoders.key(setup.encoder)
        if self._encoders is None or self._encoders[0] != key:
            self._encoders = (key, encoders)
        return self._encoders[1]

    def names(self, setup: Setup, recipe: Recipe) -> NameSource:
        key = (self._version(setup.space), recipe)
        if self._names is None or self._names[0] != key:
            space, embed = self.space(setup), self.encoders(setup, recipe)
            self._names = (key, cache(partial(LabelNames.of, recipe, space=space, embed=embed)))
        return self._names[1]

    def _block(self, name: str) -> Block:
        def load() -> Block:
            block = Block.restore(self.store.read(name))
            release(block.matrix.indptr)  # the checksum has read all of it
            return block

        return self._cached(name, load)

    def _cached(self, name: str, load: Callable[[], Loaded]) -> Loaded:
        # A mapped file that was overwritten must be checked again before compiled code reads it.
        version = self._version(name)
        if version is None or self._cache.get(name, (None,))[0] != version:
            self._cache.pop(name, None)
            self._cache[name] = (version, load())
        loaded: Loaded = self._cache[name][1]
        return loaded

    def _version(self, name: str) -> object:
        try:
            status = self.store.path(name).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _forget_old_models(self) -> None:
        for name in [name for name in list(self._cache) if name.endswith("-model")][:-_MODELS_KEPT]:
            del self._cache[name]


def _release_from(first: int, blocks: list[Block], number: int) -> None:
    if number >= first:
        release(blocks[number].matrix.indptr)
