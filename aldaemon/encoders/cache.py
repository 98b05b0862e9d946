"""A disk cache of embeddings, for simulations and benchmarks that are run repeatedly."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aldaemon.config.sections import Features
from aldaemon.encoders.lookup import locate
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import Floats
from aldaemon.records import Item

if TYPE_CHECKING:
    from aldaemon.encoders.encoder import Encoder

_TEXTS_AT_ONCE = 128


class CachedEmbed:
    """An encoder that embeds each text only once. Several processes may share its file.

    `progress(done, total)` counts the texts that were not in the cache.
    """

    def __init__(
        self, features: Features, root: Path, progress: Callable[[int, int], None] | None = None
    ) -> None:
        self._features, self._progress = features, progress
        self._files = locate(features, root)
        name = _key(repr((self._files.digest, features.prefix, features.max_tokens))).hex()
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.path = home / "aldaemon" / f"embeddings-{name}.sqlite"

    def __call__(self, items: Sequence[Item]) -> Floats:
        if not items:
            return self._encoder(items)
        texts = [item.display_text for item in items]
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as store:
                vectors = self._vectors(store, list(dict.fromkeys(texts)))
        except (OSError, sqlite3.Error) as error:
            raise AldaemonError(
                f"{self.path}: cannot cache embeddings here ({error}). "
                "Delete the file, or set XDG_CACHE_HOME to another folder."
            ) from error
        joined = bytearray().join(vectors[text] for text in texts)
        return np.frombuffer(joined, np.float32).reshape(len(texts), -1)

    @cached_property
    def _encoder(self) -> "Encoder":
        from aldaemon.encoders.encoder import Encoder

        return Encoder(self._files, self._features)

    def _vectors(self, store: sqlite3.Connection, texts: Sequence[str]) -> dict[str, bytes]:
        store.execute("PRAGMA journal_mode = WAL")
        store.execute("PRAGMA synchronous = NORMAL")
        store.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        vectors = {}
        for text in texts:
            for (vector,) in store.execute("SELECT vector FROM vectors WHERE key=?", [_key(text)]):
                vectors[text] = vector
        missing = [text for text in texts if text not in vectors]
        for start in range(0, len(missing), _TEXTS_AT_ONCE):
            chunk = missing[start : start + _TEXTS_AT_ONCE]
            embedded = self._encoder([Item("", text) for text in chunk])
            vectors.update(zip(chunk, (row.tobytes() for row in embedded), strict=True))
            with store:
                rows = [(_key(text), vectors[text]) for text in chunk]
                store.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            if self._progress:
                self._progress(start + len(chunk), len(missing))
        return vectors


def _key(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()
