"""Having the pool featurised once, and tracking how far that has got."""

import time
from collections.abc import Callable, Iterator

import structlog

from aldaemon.artifacts.manifests import (
    SHARD_SIZES,
    Setup,
    Shard,
    bundle_items,
    fingerprint,
    shard_ranges,
)
from aldaemon.artifacts.store import Store
from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Recipe, Settings
from aldaemon.learning.round_types import SPACE_SAMPLE_ITEMS
from aldaemon.ledger import Ledger
from aldaemon.ledger.facts import FittedSpace
from aldaemon.service.jobs.dispatcher import Job
from aldaemon.service.state import restart_curve

log = structlog.get_logger()

_SHARD_BYTES = 16 * MEBIBYTE
_TOKEN_SHARD_BYTES = MEBIBYTE  # a token's features take a hundred times the space of its text
_SECONDS_AT_ONCE = 0.1
_SECONDS_FOR_A_RATE = 3.0


def space_settings(recipe: Recipe) -> dict[str, object]:
    """The settings that affect the features."""
    features, unused = recipe.features, {"descriptions", "fine_tune"}
    unused |= set() if features.uses_embeddings else {"encoder", "prefix", "max_tokens"}
    unused |= set() if features.is_projected else {"version"}
    return features.model_dump(exclude_none=True, exclude=unused)


class Featurising:
    """The features of the pool as it was when this was made."""

    def __init__(
        self,
        settings: Settings,
        encoder: str | None,
        ledger: Ledger,
        store: Store,
        wake: Callable[[], None],
    ) -> None:
        """`encoder` is the digest of the embedding model's files."""
        self._ledger, self._store, self._wake = ledger, store, wake
        self.rows = ledger.items.row_count()
        sample = ledger.items.at_rows(range(0, self.rows, max(1, self.rows // 200)))
        self._mean_bytes = sum(len(stored.body) for stored in sample) / len(sample)
        self._is_projected = settings.features.is_projected
        space = self._feature_space(settings, encoder)
        self._largest_shard = space.largest_shard
        identity = ledger.facts.identity

        def key(start: int, stop: int) -> str:
            # Rows may be renumbered after a restore, so the key includes an item's content.
            return fingerprint(identity, start, ledger.items.bodies(stop - 1, stop))

        self.setup = Setup(
            settings.recipe().model_dump(),
            encoder,
            f"space-{fingerprint(space.settings, key(0, space.rows))}",
            space.rows,
            [
                Shard(start, stop, f"items-{start}-{stop}-{key(start, stop)}")
                for start, stop in shard_ranges(self.rows, space.largest_shard)
            ],
        )
        self.name = f"setup-{fingerprint(self.setup)}"
        self._started = time.monotonic()
        self._measured_from: dict[bool, tuple[float, int]] = {}
        self.look_again()

    @property
    def is_ready(self) -> bool:
        return not self._missing and self._has_space

    def look_again(self) -> None:
        """Check which artifacts exist, since a worker may have removed a damaged one."""
        if self._is_projected and self.setup.space not in self._store:
            # Another machine may fit other axes, which the old features would not match.
            for shard in self.setup.shards:
                self._store.path(self.setup.features(shard)).unlink(missing_ok=True)
        self._missing = {
            number: shard
            for number, shard in enumerate(self.setup.shards)
            if self.setup.features(shard) not in self._store
        }
        self._has_space = self.setup.space in self._store
        self._written: set[str] = set()

    def rows_done(self, progress: dict[str, int]) -> int:
        return self.rows - sum(
            shard.stop - shard.start - progress.get(self.setup.features(shard), 0)
            for shard in self._missing.values()
        )

    def bytes_to_embed(self) -> float:
        return (self.rows - self.rows_done({})) * self._mean_bytes

    def seconds_left(self, progress: dict[str, int]) -> int | None:
        """Estimate from the rate so far, which at first is that of the feature space's sample."""
        done, now = self.rows_done(progress), time.monotonic()
        count = done if self._has_space else progress.get(self.setup.space, 0)
        if not count:
            return None
        since, before = self._measured_from.setdefault(self._has_space, (now, count))
        if now - since < _SECONDS_FOR_A_RATE or count <= before:
            return None
        return round((self.rows - done) * (now - since) / (count - before))

    def names(self) -> set[str]:
        shards = self.setup.shards
        features = map(self.setup.features, shards)
        return {self.name, self.setup.space, *features, *(shard.items for shard in shards)}

    def may_reuse_embeddings_from(self) -> int:
        """The first row whose shard may yet be made, or made again as the pool grows."""
        tail = self.rows - self.rows % self._largest_shard
        return min([tail, *(shard.start for shard in self._missing.values())])

    def jobs(self) -> list[Job]:
        """Write what workers need, and return the jobs that can run now."""
        if self.name not in self._written:
            self._store.write(self.name, self.setup)
            self._written.add(self.name)
        if self.is_ready:
            return []
        self._has_space = self.setup.space in self._store
        for number, shard in list(self._missing.items()):
            if self.setup.features(shard) in self._store:
                del self._missing[number]
        if self.is_ready:
            seconds = round(time.monotonic() - self._started, 3)
            log.info("features_ready", count=self.rows, seconds=seconds)
            self._wake()
        return list(self._runnable())

    def _runnable(self) -> Iterator[Job]:
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        needed = self._missing if self._has_space else dict(enumerate(self.setup.shards))
        for number, shard in needed.items():
            if shard.items not in self._written and shard.items not in self._store:
                if time.monotonic() > deadline:
                    self._wake()
                    return
                bodies = self._ledger.items.bodies(shard.start, shard.stop)
                self._store.write(shard.items, bundle_items(bodies))
            self._written.add(shard.items)
            if self._has_space:
                yield Job("featurise", self.setup.features(shard), self.name, number, True)
        if not self._has_space:
            yield Job("fit_space", self.setup.space, self.name, background=True)

    def _feature_space(self, recipe: Recipe, encoder: str | None) -> FittedSpace:
        ledger = self._ledger
        settings = fingerprint(recipe.task, recipe.seed, space_settings(recipe), encoder)
        space = ledger.facts.feature_space
        outgrown = space and space.rows < SPACE_SAMPLE_ITEMS and self.rows > 2 * space.rows
        if space and space.settings == settings and not outgrown:
            return space
        has_token_vectors = recipe.task == "spans" and self._is_projected
        most = (_TOKEN_SHARD_BYTES if has_token_vectors else _SHARD_BYTES) / self._mean_bytes
        fitting = (size for size in SHARD_SIZES if size <= most)
        space = FittedSpace(settings, self.rows, next(fitting, max(int(most), 1)))
        with ledger.transaction():
            ledger.facts.feature_space = space
            if outgrown:
                restart_curve(ledger, "the items more than doubled, so features are fitted anew")
        return space
