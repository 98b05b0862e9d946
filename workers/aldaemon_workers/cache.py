"""What a worker keeps between jobs: mapped features, the feature space and recent models."""

from collections.abc import Callable
from typing import Any, TypeVar

from aldaemon.artifacts.manifests import Setup
from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.config.settings import Recipe
from aldaemon.encoders import load_encoder
from aldaemon.learning.arrays import Embed
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.features import restore_space, space_state
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.round_types import RoundRequest
from aldaemon.learning.trained import Trained

Loaded = TypeVar("Loaded")

_MODELS_KEPT = 2


class Paused(Exception):
    """A background job has paused so that a round can run. Its work so far is stored."""


class WorkerCache:
    def __init__(
        self,
        project: Project,
        note_progress: Callable[[int], None],
        is_round_waiting: Callable[[], bool],
    ) -> None:
        self.store = Store(project.artifacts)
        self.note_progress, self.is_round_waiting = note_progress, is_round_waiting
        self._root = project.root
        self._cache: dict[str, tuple[object, Any]] = {}
        self._setup_name = ""
        self._corpus: Corpus | None = None
        self._encoder: tuple[object, Embed | None] | None = None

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
        blocks = [self._block(setup.features(shard)) for shard in setup.shards]
        if self._corpus is None or list(map(id, blocks)) != list(map(id, self._corpus.blocks)):
            self._corpus = Corpus(blocks)
        return self._corpus

    def model(self, name: str) -> Trained:
        trained = self._cached(name, lambda: Trained.restore(self.store.read(name)["trained"]))
        self._forget_old_models()
        return trained

    def save_model(self, name: str, trained: Trained, setup: Setup, request: RoundRequest) -> None:
        """Write the file that `aldaemon.load_model` reads."""
        state = {
            "trained": trained.state(),
            "space": space_state(self.space(setup)),
            "space_name": setup.space,
            "encoder": setup.encoder,
            "round": request.round,
            "labelled": len(request.training.rows),
        }
        self.store.write(name, state)
        if name.startswith("round-"):  # no job reads a refit's model, so it is not cached
            self._cache[name] = (self._version(name), trained)
            self._forget_old_models()

    def embed(self, setup: Setup, recipe: Recipe) -> Embed | None:
        key = (setup.encoder, recipe.features)
        if self._encoder is None or self._encoder[0] != key:
            self._encoder = (key, load_encoder(recipe.features, self._root, setup.encoder))
        return self._encoder[1]

    def _block(self, name: str) -> Block:
        return self._cached(name, lambda: Block.restore(self.store.read(name)))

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
