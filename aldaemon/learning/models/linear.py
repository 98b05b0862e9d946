"""The weights of a linear model, laid out for scoring a whole pool without copying it."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, State, read_only
from aldaemon.learning.compiled import compiled
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.lanes import dot_row, lane_groups, lanes_for, zero_weights
from aldaemon.learning.models.products import dot_rows
from aldaemon.learning.models.scores import Scores, ToolSync


@dataclass
class LinearModel:
    """Weights for the sparse `columns` that the training rows used, and for the dense part."""

    form: ClassVar[str] = "linear"

    columns: NDArray[np.uint32]
    sparse: Floats  # [group of classes, column and last the bias, lane]
    dense: Floats  # [class, dense column]
    mirrored: bool  # one hyperplane stands for two exclusive classes
    link: ToolSync = "margin"

    @classmethod
    def from_weights(
        cls,
        columns: NDArray[np.uint32],
        weights: Floats,
        bias: Floats,
        *,
        mirrored: bool,
        link: ToolSync = "margin",
    ) -> Self:
        """Take scikit-learn's layout: a row for each class, sparse columns before dense ones."""
        groups = lane_groups(len(weights))
        sparse = zero_weights(len(weights), len(columns))
        for number, group in enumerate(groups):
            sparse[number, :-1, : group.stop - group.start] = weights[group, : len(columns)].T
            sparse[number, -1, : group.stop - group.start] = bias[group]
        dense = np.array(weights[:, len(columns) :], np.float32)
        return cls(columns, sparse, dense, mirrored, link)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def scores(self, matrix: Matrix) -> Scores:
        classes = len(self.dense)
        margins = dot_rows(matrix.dense, self.dense)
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
        """One class's weights are few enough to spread over every column, which saves a look-up."""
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
        """1 + each column's place in the weights; 0 for unseen ones, which the last stands for."""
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
