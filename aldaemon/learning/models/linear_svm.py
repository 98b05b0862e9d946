"""A linear SVM by dual coordinate descent (Hsieh et al., 2008), for many classes at once.

It minimises the same objective as scikit-learn's `LinearSVC`, which trains classes one after
another and draws from one global random generator, so that threads would make it unrepeatable.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Flags, Floats, Ints
from aldaemon.learning.compiled import compiled, in_parallel
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import columns_to_train
from aldaemon.learning.models.descent import (
    MAX_PASSES,
    add_dense_margins,
    add_dense_steps,
    draw_due_rows,
    rest_after,
    squared_norms,
    total_size,
    unpack_row,
)
from aldaemon.learning.models.lanes import add_row, dot_row, lane_groups, lanes_for, zero_weights
from aldaemon.learning.models.linear import LinearModel

TOLERANCE = 0.02  # training ends when no update moves its row's margins by this much


def fit_svm(
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    c: float = 1.0,
    loss: str = "hinge",
    tolerance: float = TOLERANCE,
) -> LinearModel:
    """Train one against all. `members[row, class]` marks the positive examples."""
    members, mirrored = columns_to_train(members, exclusive=exclusive)
    matrix, columns = matrix.compact()
    groups = lane_groups(members.shape[1])
    lanes = lanes_for(members.shape[1])
    sparse = zero_weights(members.shape[1], matrix.width)
    dense = np.zeros((members.shape[1], matrix.dense.shape[1]), np.float32)

    def solve(number: int) -> None:
        group = groups[number]
        signs = np.zeros((len(matrix), len(lanes)), np.float32)
        upper, diagonal = np.zeros_like(signs), np.zeros_like(signs)
        used = slice(group.stop - group.start)
        signs[:, used] = np.where(members[:, group], 1, -1)
        if loss == "hinge":
            upper[:, used] = np.float32(c)
        else:
            upper[:, used], diagonal[:, used] = np.inf, 0.5 / np.float32(c)
        rows = (matrix.indptr, matrix.indices, matrix.values, matrix.dense, float(matrix.step))
        _descend(*rows, signs, upper, diagonal, sparse[number], dense[group], tolerance, lanes)

    in_parallel(solve, range(len(groups)))
    return LinearModel(columns, sparse, dense, mirrored=mirrored)


@compiled
def _descend(
    indptr: Ints,
    indices: NDArray[np.uint32],
    values: Floats,
    dense: NDArray[Any],
    step: float,
    signs: Floats,
    upper: Floats,
    diagonal: Floats,
    sparse_weights: Floats,
    dense_weights: Floats,
    tolerance: float,
    lanes: tuple[int, ...],
) -> int:
    """Fill in the weights. The last row of `sparse_weights` is the bias."""
    count = len(signs)
    alphas = np.zeros_like(signs)
    norms = squared_norms(indptr, values, dense, step)
    unpacked = np.empty((1, dense.shape[1]), np.float32)
    margins, steps = np.zeros(len(lanes), np.float32), np.zeros(len(lanes), np.float32)
    bias, slack = np.zeros(len(lanes), np.float32), np.zeros(len(lanes), np.float32)
    due, rests, order = np.zeros(count, np.int32), np.zeros(count, np.int32), np.arange(count)
    everything = True
    for number in range(MAX_PASSES):
        worst = np.float32(0)
        visits = draw_due_rows(order, due, number, everything)
        for row in order[:visits]:
            dot_row(sparse_weights, indices, values, indptr[row], indptr[row + 1], margins, lanes)
            if dense.shape[1]:
                unpack_row(dense, row, step, unpacked)
                add_dense_margins(unpacked, 0, dense_weights, margins)
            for lane in range(margins.shape[0]):
                alpha, curvature = alphas[row, lane], norms[row] + diagonal[row, lane]
                slope = signs[row, lane] * (margins[lane] + bias[lane]) - np.float32(1)
                slope += diagonal[row, lane] * alpha
                moved = min(max(alpha - slope / curvature, np.float32(0)), upper[row, lane])
                alphas[row, lane] = moved
                steps[lane] = (moved - alpha) * signs[row, lane]
                bias[lane] += steps[lane]
                slack[lane] = (moved - alpha) * curvature
            violation = total_size(slack)
            if violation > 0:
                add_row(sparse_weights, indices, values, indptr[row], indptr[row + 1], steps, lanes)
                if dense.shape[1]:
                    add_dense_steps(unpacked, 0, dense_weights, steps)
            worst = max(worst, violation)
            rests[row] = rest_after(rests[row], violation < 0.2 * tolerance)
            due[row] = number + 1 + rests[row]
        if worst < tolerance and visits == count:
            break
        everything = bool(worst < tolerance)
    sparse_weights[-1] = bias
    return number
