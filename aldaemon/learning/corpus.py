"""Featurised items. A *unit* is what the classifier decides on: an item, or one of its tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aldaemon.learning.arrays import Ints, State, Stored, join_ranges, offsets_of
from aldaemon.learning.matrix import Matrix


@dataclass(frozen=True)
class Block(Stored):
    """The features of some items, with one matrix row for each unit."""

    matrix: Matrix
    # Item i has the units from offsets[i] to offsets[i + 1]. If None, each item is one unit.
    offsets: Ints | None = None
    # For spans, each token's start and end in its item.
    layout: Ints | None = None

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(Matrix(**state["matrix"]), state["offsets"], state["layout"])

    @classmethod
    def stack(cls, blocks: Sequence["Block"]) -> "Block":
        matrix = Matrix.stack([block.matrix for block in blocks])
        layouts = [block.layout for block in blocks if block.layout is not None]
        offsets = None
        if blocks[0].offsets is not None:
            offsets = offsets_of(np.concatenate([block.sizes for block in blocks]))
        return Block(matrix, offsets, np.concatenate(layouts) if layouts else None)

    def __len__(self) -> int:
        return len(self.matrix) if self.offsets is None else len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        """The number of units in each item."""
        return np.ones(len(self), np.int64) if self.offsets is None else np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        """The item that each unit belongs to."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, items: Ints) -> "Block":
        units, offsets = items, None
        if self.offsets is not None:
            starts, stops = self.offsets[items], self.offsets[items + 1]
            units, offsets = join_ranges(starts, stops), offsets_of(stops - starts)
        return Block(
            self.matrix.take(units), offsets, None if self.layout is None else self.layout[units]
        )


class Corpus:
    """A sequence of blocks, addressed by row. They are never joined, to avoid copying the pool."""

    def __init__(
        self, blocks: Sequence[Block], release: Callable[[int], None] = lambda _: None
    ) -> None:
        """`release` is called with a block's number after it is read, to let its memory go."""
        self.blocks, self.release = blocks, release
        self.starts = offsets_of(np.array([len(block) for block in blocks]))
        self._cached: tuple[list[int], Block] | None = None

    def __len__(self) -> int:
        return int(self.starts[-1])

    def take_cached(self, rows: list[int]) -> Block:
        """Like `take`, but keep the result, since every round asks for the confidence set."""
        if self._cached is None or self._cached[0] != rows:
            self._cached = (list(rows), self.take(rows))
        return self._cached[1]

    def take(self, rows: Ints | Sequence[int]) -> Block:
        """Copy these rows, in this order."""
        rows = np.asarray(rows, np.int64)
        order = np.argsort(rows, kind="stable")
        ascending = rows[order]
        edges = np.searchsorted(ascending, self.starts)
        parts = []
        for number in np.flatnonzero(np.diff(edges)).tolist():
            own = ascending[edges[number] : edges[number + 1]] - self.starts[number]
            parts.append(self.blocks[number].take(own))
            self.release(number)
        taken = Block.stack(parts or [self.blocks[0].take(rows)])
        return taken if np.array_equal(rows, ascending) else taken.take(np.argsort(order))
