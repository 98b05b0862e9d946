"""Embedding in a worker, so that no item is embedded twice and no pause or crash loses work."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from aldaemon.artifacts.store import Store
from aldaemon.encoders import Encoders, content_key
from aldaemon.errors import DamagedArtifact
from aldaemon.learning.arrays import Floats, Part, offsets_of
from aldaemon.records import Item


class SharedEmbeddings:
    """Encoders for one job, which know the vectors of the items that any worker has sampled.

    The feature space and the first rounds need vectors from all over the pool, long before their
    shards are reached. With `on_embedded`, new vectors are shared too, and it is then
    given the number of items that are known.
    """

    def __init__(
        self,
        store: Store,
        encoders: Encoders,
        digest: str,
        on_embedded: Callable[[int], None] | None = None,
    ) -> None:
        self._store, self._encoders, self._on_embedded = store, encoders, on_embedded
        self._prefix = f"sampled-{encoders.key(digest)}-"
        self._vectors: dict[bytes, Floats] = {}
        for path in store.folder.glob(f"{self._prefix}*"):
            with suppress(DamagedArtifact):
                stored = store.read(path.name)
                each = np.split(stored["vectors"], stored["offsets"][1:-1])
                self._vectors.update(zip(stored["keys"], each, strict=True))

    def __call__(self, items: Sequence[Item]) -> Floats:
        keys = [content_key(item) for item in items]
        missing = {
            key: item for key, item in zip(keys, items, strict=True) if key not in self._vectors
        }
        if not items or (len(missing) == len(items) and not self._on_embedded):
            return self._encoders(items)
        fresh = {}
        if missing:
            fresh = dict(zip(missing, self._encoders.each(list(missing.values())), strict=True))
        if fresh and self._on_embedded:
            self._share(fresh)
            self._on_embedded(len(self._vectors))
        return np.concatenate([fresh[key] if key in fresh else self._vectors[key] for key in keys])

    @property
    def parts(self) -> list[Part]:
        return self._encoders.parts

    def has(self, item: Item) -> bool:
        return content_key(item) in self._vectors

    def _share(self, fresh: dict[bytes, Floats]) -> None:
        each = list(fresh.values())
        offsets = offsets_of(np.array([len(own) for own in each]))
        stored = {"keys": list(fresh), "offsets": offsets, "vectors": np.concatenate(each)}
        self._store.write(self._prefix + secrets.token_hex(8), stored)
        self._vectors.update(fresh)
