"""Featurised items. A *unit* is what the classifier decides on: an item, or one of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from aldaemon.learning.arrays import Ints, State, join_ranges, offsets_of
from aldaemon.learning.matrix import Matrix


@dataclass(frozen=True)
class Block:
    """Some items' features: a matrix row for each unit."""

    matrix: Matrix
    # Item i owns units offsets[i] to offsets[i + 1]. Absent: each item is one unit.
    offsets: Ints | None = None
    # One row of whole numbers for each unit, for the task's own use, such as a token's position.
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

    def state(self) -> State:
        return {"matrix": self.matrix.state(), "offsets": self.offsets, "layout": self.layout}

    def __len__(self) -> int:
        return len(self.matrix) if self.offsets is None else len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        """The number of units in each item."""
        return np.ones(len(self), np.int64) if self.offsets is None else np.diff(self.offsets)

    def take(self, items: Ints) -> "Block":
        units, offsets = items, None
        if self.offsets is not None:
            starts, stops = self.offsets[items], self.offsets[items + 1]
            units, offsets = join_ranges(starts, stops), offsets_of(stops - starts)
        return Block(
            self.matrix.take(units), offsets, None if self.layout is None else self.layout[units]
        )


class Corpus:
    """Blocks end to end, addressed by row. They are never joined, so a pool is never copied."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.starts = offsets_of(np.array([len(block) for block in blocks]))
        self._kept: tuple[list[int], Block] | None = None

    def __len__(self) -> int:
        return int(self.starts[-1])

    def take_again(self, rows: list[int]) -> Block:
        """As `take`, for the rows that every round asks for."""
        if self._kept is None or self._kept[0] != rows:
            self._kept = (list(rows), self.take(rows))
        return self._kept[1]

    def take(self, rows: Ints | Sequence[int]) -> Block:
        """Copy these rows, in this order."""
        rows = np.asarray(rows, np.int64)
        order = np.argsort(rows, kind="stable")
        ascending = rows[order]
        edges = np.searchsorted(ascending, self.starts)
        parts = [
            block.take(ascending[first:last] - start)
            for block, start, first, last in zip(
                self.blocks, self.starts, edges, edges[1:], strict=False
            )
            if first < last
        ]
        taken = Block.stack(parts or [self.blocks[0].take(rows)])
        return taken if np.array_equal(rows, ascending) else taken.take(np.argsort(order))
