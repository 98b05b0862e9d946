"""A disk cache of embeddings, for simulations and benchmarks that are run repeatedly."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders, content_key, digest_of
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import Floats, Part
from aldaemon.records import Item


class CachedEmbed:
    """Encoders that embed each item only once. Several processes may share the file.

    `progress` is given the number of items that were not in the cache so far.
    """

    def __init__(
        self, recipe: Recipe, root: Path, progress: Callable[[int], None] | None = None
    ) -> None:
        self._encoders = Encoders(recipe, root)
        self._progress, self._done = progress, 0
        name = self._encoders.key(digest_of(self._encoders.files))
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = home / "aldaemon" / f"embeddings-{name}.sqlite"

    def __call__(self, items: Sequence[Item]) -> Floats:
        keys = [content_key(item) for item in items]
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as store:
                vectors = self._vectors(store, dict(zip(keys, items, strict=True)))
        except (OSError, sqlite3.Error) as error:
            raise AldaemonError(
                f"{self.path}: cannot cache embeddings here ({error}). "
                "Delete the file, or set XDG_CACHE_HOME to another folder."
            ) from error
        joined = bytearray().join(vectors[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(-1, sum(one.width for one in self.parts))

    @property
    def parts(self) -> list[Part]:
        return self._encoders.parts

    def _vectors(self, store: sqlite3.Connection, items: dict[bytes, Item]) -> dict[bytes, bytes]:
        store.execute("PRAGMA journal_mode = WAL")
        store.execute("PRAGMA synchronous = NORMAL")
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        vectors = {}
        for key in items:
            for (vector,) in store.execute("SELECT vector FROM vectors WHERE key=?", [key]):
                vectors[key] = vector
        if missing := {key: item for key, item in items.items() if key not in vectors}:
            each = self._encoders.each(list(missing.values()))
            rows = [(key, own.tobytes()) for key, own in zip(missing, each, strict=True)]
            with store:
                store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            vectors.update(rows)
            self._done += len(rows)
            if self._progress:
                self._progress(self._done)
        return vectors
