"""A linear model's weights, laid out so that a whole pool is scored without being copied."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, read_only
from aldaemon.learning.compiled import compiled, summing
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier, Link, Scores
from aldaemon.learning.models.lanes import dot_row, lane_groups, lanes_for, zero_weights


@dataclass
class LinearModel(Classifier):
    """Weights for the sparse `columns` that the training rows used, and for the dense part."""

    form: ClassVar[str] = "linear"

    columns: NDArray[np.uint32]
    sparse: Floats  # [group of classes, column, lane]; the last column is the bias
    dense: Floats  # [class, dense column]
    mirrored: bool  # one hyperplane stands for two exclusive classes
    link: Link = "margin"

    @classmethod
    def from_weights(
        cls,
        columns: NDArray[np.uint32],
        weights: Floats,
        bias: Floats,
        *,
        mirrored: bool,
        link: Link = "margin",
    ) -> Self:
        """Convert from scikit-learn's layout: a row for each class, with sparse columns first."""
        groups = lane_groups(len(weights))
        sparse = zero_weights(len(weights), len(columns))
        for number, group in enumerate(groups):
            sparse[number, :-1, : group.stop - group.start] = weights[group, : len(columns)].T
            sparse[number, -1, : group.stop - group.start] = bias[group]
        dense = np.array(weights[:, len(columns) :], np.float32)
        return cls(columns, sparse, dense, mirrored, link)

    def scores(self, matrix: Matrix) -> Scores:
        classes = len(self.dense)
        margins = dot_rows(matrix.dense, self.dense * np.float32(matrix.step or 1))
        rows = (matrix.indptr, matrix.indices, matrix.values)
        if classes == 1:
            _add_one_margin(*rows, self._plane(matrix.width), self.sparse[0, -1, 0], margins)
        else:
            starts = np.array([*(group.start for group in lane_groups(classes)), classes])
            _add_margins(
                *rows, self._places, read_only(self.sparse), starts, margins, lanes_for(classes)
            )
        return Scores.of(margins, self.link, mirrored=self.mirrored)

    def _plane(self, width: int) -> Floats:
        """Spread one class's weights over all columns, which saves a look-up for each entry."""
        if width not in self._planes:
            plane = np.zeros(width, np.float32)
            plane[self.columns] = self.sparse[0, :-1, 0]
            self._planes[width] = plane
        return self._planes[width]

    @cached_property
    def _planes(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def _places(self) -> NDArray[np.uint32]:
        """Map each column to 1 + its index in the weights, or to 0 if training never saw it.

        The last entry stands for all higher columns.
        """
        places = np.zeros(int(self.columns.max(initial=0)) + 2, np.uint32)
        places[self.columns] = np.arange(1, len(self.columns) + 1, dtype=np.uint32)
        return places


@compiled
def _add_margins(
    indptr: Ints,
    indices: NDArray[np.uint32],
    values: Floats,
    places: NDArray[np.uint32],
    weights: Floats,
    starts: Ints,
    margins: Floats,
    lanes: tuple[int, ...],
) -> None:
    longest = np.diff(indptr).max() if len(margins) else 0
    seen, seen_values = np.empty(longest + 1, np.uint32), np.empty(longest + 1, np.float32)
    sums = np.empty(len(lanes), np.float32)
    unseen = np.uint32(len(places) - 1)
    for group in range(len(weights)):
        group_weights, first = weights[group], starts[group]
        bias = group_weights[-1]
        for row in range(len(margins)):
            count = np.uint64(0)
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                place = places[min(indices[entry], unseen)]
                seen[count], seen_values[count] = place - 1, values[entry]
                count += np.uint64(place != 0)
            dot_row(group_weights, seen, seen_values, 0, np.int64(count), sums, lanes)
            for lane in range(np.uint64(starts[group + 1] - first)):
                margins[row, np.uint64(first) + lane] += sums[lane] + bias[lane]


@compiled
def _add_one_margin(
    indptr: Ints,
    indices: NDArray[np.uint32],
    values: Floats,
    plane: Floats,
    bias: np.float32,
    margins: Floats,
) -> None:
    for row in range(len(margins)):
        total = bias
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += values[entry] * plane[indices[entry]]
        margins[row, 0] += total


def dot_rows(ours: NDArray[Any], theirs: Floats) -> Floats:
    """Compute `ours @ theirs.T`, so that a row's result does not depend on the rows around it.

    BLAS rounds a row differently depending on its position, so ties between items would depend on
    how the pool is split into blocks.
    """
    products = np.zeros((len(ours), len(theirs)), np.float32)
    if ours.shape[1]:
        kind = np.int8 if ours.dtype == np.int8 else np.float32
        _fill_products(read_only(ours, kind), read_only(theirs), products)
    return products


@summing  # this is safe, because the sums are stored only after the loop that adds them up
def _fill_products(ours: NDArray[Any], theirs: Floats, products: Floats) -> None:
    """Multiply four rows by two at a time. Rows repeat at the edges, so that all round alike."""
    last, their_last = len(ours) - 1, len(theirs) - 1
    for start in range(0, len(theirs), 64):  # as many as stay in cache
        for a in range(0, len(ours), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            for x in range(start, min(start + 64, len(theirs)), 2):
                y = min(x + 1, their_last)
                ax = bx = cx = dx = ay = by = cy = dy = np.float32(0)
                for at in range(ours.shape[1]):
                    ax += ours[a, at] * theirs[x, at]
                    bx += ours[b, at] * theirs[x, at]
                    cx += ours[c, at] * theirs[x, at]
                    dx += ours[d, at] * theirs[x, at]
                    ay += ours[a, at] * theirs[y, at]
                    by += ours[b, at] * theirs[y, at]
                    cy += ours[c, at] * theirs[y, at]
                    dy += ours[d, at] * theirs[y, at]
                products[a, x], products[b, x], products[c, x], products[d, x] = ax, bx, cx, dx
                products[a, y], products[b, y], products[c, y], products[d, y] = ay, by, cy, dy
