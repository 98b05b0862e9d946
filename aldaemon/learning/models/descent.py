"""Loops that the linear SVM's and maxent's dual coordinate solvers share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import compiled, summing

MAX_PASSES = 1000


@compiled
def draw_due_rows(order: Ints, due: Ints, number: int, everything: bool) -> int:
    """Shuffle the rows that are due in pass `number` into the start of `order`, and count them."""
    if number == 0:
        np.random.seed(0)  # Numba keeps a generator for each thread
    visits = 0
    for row in range(len(order)):
        if everything or due[row] <= number:
            place = int(np.random.random() * (visits + 1))
            order[visits], order[place] = order[place], row
            visits += 1
    return visits


@compiled
def rest_after(last_rest: int, still: bool | np.bool_) -> int:
    """Return how many passes a row may skip. That doubles each time the row does not move."""
    return min(2 * last_rest + 1, 31) if still else 0


@compiled
def unpack_row(dense: NDArray[Any], row: int, step: float, unpacked: Floats) -> None:
    """Write one row as floats. Converting a whole eight-bit matrix would quadruple its memory."""
    scale = np.float32(step or 1)
    for column in range(dense.shape[1]):
        unpacked[0, column] = np.float32(dense[row, column]) * scale


@compiled
def squared_norms(indptr: Ints, values: Floats, dense: NDArray[Any], step: float) -> Floats:
    norms = np.ones(len(dense), np.float32)  # the bias is a feature of value 1
    unpacked = np.empty((1, dense.shape[1]), np.float32)
    for row in range(len(dense)):
        for entry in range(indptr[row], indptr[row + 1]):
            norms[row] += values[entry] ** 2
        unpack_row(dense, row, step, unpacked)
        norms[row] += _dot(unpacked, 0, unpacked, 0)
    return norms


@compiled
def add_dense_margins(dense: Floats, row: int, weights: Floats, margins: Floats) -> None:
    for lane in range(len(weights)):
        margins[lane] += _dot(weights, lane, dense, row)


@summing
def _dot(ours: Floats, our_row: int, theirs: Floats, their_row: int) -> np.float32:
    found = np.float32(0)
    for column in range(ours.shape[1]):
        found += ours[our_row, column] * theirs[their_row, column]
    return found


@compiled
def add_dense_steps(dense: Floats, row: int, weights: Floats, steps: Floats) -> None:
    for lane in range(len(weights)):
        step = steps[lane]
        if step != 0:
            for column in range(dense.shape[1]):
                weights[lane, column] += step * dense[row, column]


@summing
def total(values: Floats) -> np.float32:
    found = np.float32(0)
    for at in range(len(values)):
        found += values[at]
    return found


@summing
def total_size(values: Floats) -> np.float32:
    found = np.float32(0)
    for at in range(len(values)):
        found += abs(values[at])
    return found
