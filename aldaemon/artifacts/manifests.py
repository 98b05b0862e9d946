"""The artifacts that describe a worker's jobs, and the names of the artifacts that jobs write."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from aldaemon.artifacts.store import Store
from aldaemon.learning.arrays import State, offsets_of
from aldaemon.learning.round_types import RoundRequest
from aldaemon.records import Item

SHARD_SIZES = (32_768, 4096, 512)

_decode_item = msgspec.json.Decoder(Item).decode


class Shard(Struct, frozen=True):
    """A range of the pool's rows, and the name of the artifact that holds their items."""

    start: int
    stop: int
    items: str


class Setup(Struct):
    """A pool and the recipe for featurising it and learning from it."""

    recipe: dict[str, Any]
    encoder: str | None  # the digest of the embedding model's files
    space: str
    space_rows: int  # the space is fitted on a sample of the rows before this one
    shards: list[Shard]

    def features(self, shard: Shard) -> str:
        return f"features-{self.space.removeprefix('space-')}-{shard.items.removeprefix('items-')}"


class RoundOrder(Struct):
    """The daemon's instructions for one round."""

    setup: str
    request: RoundRequest
    previous_model: str | None = None
    # The shards that each job scores, if the pool is scored by several jobs.
    parts: list[list[int]] = []
    # The items, if the round runs on a sample. The request's rows then index this sample.
    sample: Any = None
    tuned: str | None = None  # the artifact of a fine-tuned encoder, which a refit includes


def model_of(order: str) -> str:
    return f"{order}-model"


def shortlist_of(order: str, part: int) -> str:
    return f"{order}-shortlist-{part}"


def outcome_of(order: str) -> str:
    return f"{order}-outcome"


def fingerprint(*values: Any) -> str:
    return blake2b(msgspec.msgpack.encode(values), digest_size=8).hexdigest()


def shard_ranges(rows: int, largest: int) -> Iterator[tuple[int, int]]:
    """Yield large shards and then smaller ones, so that adding rows rebuilds only a small shard."""
    start = 0
    for size in [size for size in SHARD_SIZES if size <= largest] or [largest]:
        while start + size <= rows:
            yield start, start + size
            start += size
    if start < rows:
        yield start, rows


def bundle_items(bodies: Sequence[bytes]) -> State:
    """Pack items as the ledger stores them, so that the daemon need not parse them."""
    lengths = np.fromiter(map(len, bodies), np.int64, len(bodies))
    return {"offsets": offsets_of(lengths), "bodies": np.frombuffer(b"".join(bodies), np.uint8)}


def unbundle_items(bundle: State, rows: Sequence[int] | None = None) -> list[Item]:
    offsets, bodies = bundle["offsets"].tolist(), bundle["bodies"].data
    chosen = range(len(offsets) - 1) if rows is None else rows
    return [_decode_item(bodies[offsets[row] : offsets[row + 1]]) for row in chosen]


def items_at(store: Store, setup: Setup, rows: Sequence[int]) -> list[Item]:
    wanted, found = np.array(rows, np.int64), dict[int, Item]()
    for shard in setup.shards:
        if len(own := wanted[(shard.start <= wanted) & (wanted < shard.stop)]):
            items = unbundle_items(store.read(shard.items), (own - shard.start).tolist())
            found.update(zip(own.tolist(), items, strict=True))
    return [found[row] for row in rows]
