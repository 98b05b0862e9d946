"""Maximum entropy (logistic regression) with a Gaussian prior, by dual coordinate ascent.

It minimises the objective of scikit-learn's `LogisticRegression`, with the bias as one more
feature. The dual keeps a class distribution (`shares`) for each row, and the weights are the sum
over rows of cost * (truth - distribution) * features. A pass updates only the weights of the
features that occur, whereas a quasi-Newton step reads all of them about forty times.
"""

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
    total,
    total_size,
)
from aldaemon.learning.models.lanes import add_row, dot_row, lane_groups, lanes_for, zero_weights
from aldaemon.learning.models.linear import LinearModel

TOLERANCE = 0.1  # training ends when no update moves its row's log-odds by this much
_ZERO, _ONE = np.float32(0), np.float32(1)


def fit_maxent(
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    variance: float,
    tolerance: float = TOLERANCE,
) -> LinearModel:
    """Train one multinomial model for exclusive classes, or else a binary model for each class."""
    members, mirrored = columns_to_train(members, exclusive=exclusive)
    joint = exclusive and not mirrored
    matrix, columns = matrix.compact()
    groups, lanes = lane_groups(members.shape[1]), lanes_for(members.shape[1])
    sparse = zero_weights(members.shape[1], matrix.width)
    dense = np.zeros((members.shape[1], matrix.dense.shape[1]), np.float32)

    cost = np.float32(variance)

    def solve(part: slice) -> None:
        starts = np.array([*(group.start for group in groups[part]), groups[part][-1].stop])
        truth = _in_lanes(members, groups[part], len(lanes))
        rows = (matrix.indptr, matrix.indices, matrix.values, matrix.dense)
        _ascend(*rows, truth, cost, starts, sparse[part], dense, joint, tolerance, lanes)

    apart = [slice(number, number + 1) for number in range(len(groups))]
    in_parallel(solve, [slice(None)] if joint else apart)
    return LinearModel(columns, sparse, dense, mirrored, "softmax" if exclusive else "sigmoid")


def _in_lanes(table: Flags, groups: list[slice], width: int) -> Floats:
    spread = np.zeros((len(table), len(groups) * width), np.float32)
    for number, group in enumerate(groups):
        spread[:, number * width : number * width + group.stop - group.start] = table[:, group]
    return spread


@compiled
def _ascend(
    indptr: Ints,
    indices: NDArray[np.uint32],
    values: Floats,
    dense: Floats,
    shares: Floats,
    cost: np.float32,
    starts: Ints,
    sparse_weights: Floats,
    dense_weights: Floats,
    joint: bool,
    tolerance: float,
    lanes: tuple[int, ...],
) -> int:
    """Fill in the weights. `shares` start as the true labels, which correspond to zero weights."""
    count, groups, width = len(shares), len(sparse_weights), len(lanes)
    norms = squared_norms(indptr, values, dense, 0.0)
    logits, steps = np.zeros((groups, width), np.float32), np.zeros((groups, width), np.float32)
    bias = np.zeros(groups * width, np.float32)
    used, scratch = np.zeros_like(bias), np.zeros((3, len(bias)), np.float32)
    all_logits, all_steps = logits.reshape(-1), steps.reshape(-1)
    for group in range(groups):
        used[group * width : group * width + starts[group + 1] - starts[group]] = 1
    costs = cost * used
    due, rests, order = np.zeros(count, np.int32), np.zeros(count, np.int32), np.arange(count)
    everything = True
    for number in range(MAX_PASSES):
        worst = _ZERO
        visits = draw_due_rows(order, due, number, everything)
        for row in order[:visits]:
            first, last = indptr[row], indptr[row + 1]
            for group in range(groups):
                dot_row(sparse_weights[group], indices, values, first, last, logits[group], lanes)
                if dense.shape[1]:
                    own = dense_weights[starts[group] : starts[group + 1]]
                    add_dense_margins(dense, row, own, logits[group])
            for lane in range(len(bias)):
                all_logits[lane] += bias[lane]
            if joint:
                _step_together(all_logits, shares[row], cost, norms[row], used, scratch, all_steps)
            else:
                _step_each(all_logits, shares[row], costs, norms[row], all_steps)
            for lane in range(len(bias)):
                bias[lane] += all_steps[lane]
            moved = total_size(all_steps) * norms[row]
            for group in range(groups):
                add_row(sparse_weights[group], indices, values, first, last, steps[group], lanes)
                if dense.shape[1]:
                    own = dense_weights[starts[group] : starts[group + 1]]
                    add_dense_steps(dense, row, own, steps[group])
            worst = max(worst, moved)
            rests[row] = rest_after(rests[row], moved < 0.2 * tolerance)
            due[row] = number + 1 + rests[row]
        if worst < tolerance and visits == count:
            break
        everything = bool(worst < tolerance)
    sparse_weights[:, -1] = bias.reshape(groups, width)
    return number


@compiled
def _step_each(logits: Floats, shares: Floats, costs: Floats, norm: float, steps: Floats) -> None:
    """Move each share towards its probability, using the steepest slope so as not to overshoot."""
    for lane in range(len(logits)):
        share, reach = shares[lane], costs[lane] * np.float32(norm)
        for _ in range(3):
            logit = logits[lane] - reach * (share - shares[lane])
            odds = _decay(-abs(logit))
            target = (_ONE if logit > 0 else odds) / (_ONE + odds)
            steepest = min(max(np.float32(0.5), min(share, target)), max(share, target))
            share += (target - share) / (_ONE + reach * steepest * (_ONE - steepest))
        steps[lane], shares[lane] = costs[lane] * (shares[lane] - share), share


@compiled
def _step_together(
    logits: Floats,
    shares: Floats,
    cost: np.float32,
    norm: float,
    used: Floats,
    scratch: Floats,
    steps: Floats,
) -> None:
    """Solve shares = softmax(logits - cost * norm * change of shares) by Newton's method."""
    reach = np.float32(cost * norm)
    targets, proposed, slopes = scratch[0], scratch[1], scratch[2]
    for lane in range(len(logits)):
        steps[lane] = 0
    for _ in range(30):
        _relative_odds(logits, used, targets)
        scale = _ONE / total(targets)
        for _ in range(30):  # find the scale that makes the new shares sum to 1
            for lane in range(len(logits)):
                damping = _ONE / (_ONE + reach * scale * targets[lane])
                proposed[lane] = scale * targets[lane] * (_ONE + reach * shares[lane]) * damping
                slopes[lane] = proposed[lane] * damping
            mass = total(proposed)
            if abs(mass - _ONE) * reach < 1e-3:
                break
            scale *= max(_ONE + (_ONE - mass) / total(slopes), np.float32(0.1))
        for lane in range(len(logits)):
            share = proposed[lane] * (_ONE / mass)
            slopes[lane], shares[lane] = shares[lane] - share, share
        for lane in range(len(logits)):
            steps[lane] += cost * slopes[lane]
            logits[lane] += reach * slopes[lane]
        if total_size(slopes) * reach < 0.5:
            break


@compiled
def _relative_odds(logits: Floats, used: Floats, out: Floats) -> None:
    top = logits[0]
    for lane in range(len(logits)):
        top = max(top, logits[lane] if used[lane] else top)
    for lane in range(len(logits)):
        out[lane] = used[lane] * _decay(min(logits[lane] - top, _ZERO))


@compiled
def _decay(exponent: float | np.float32) -> np.float32:
    """Approximate exp() of a negative number to five digits, in a form that can be vectorised."""
    x = max(np.float32(exponent), np.float32(-20)) * np.float32(1 / 32)
    y = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    y = _ONE + x * (_ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * y)))
    for _ in range(5):
        y *= y
    return y
