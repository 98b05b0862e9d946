"""One-against-all SVMs with a Gaussian kernel, which all classes share."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from aldaemon.learning.arrays import Flags, Floats, State
from aldaemon.learning.compiled import compiled, in_parallel
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.descent import MAX_PASSES, draw_due_rows
from aldaemon.learning.models.kernel import Kernel
from aldaemon.learning.scores import Scores

TOLERANCE = 0.01  # on each training row's margin
WORKING_ROWS = 6000  # the side of the largest kernel table held at once: 144 MB
_MAX_SWEEPS = 100


@dataclass
class GaussianModel:
    form: ClassVar[str] = "gaussian"

    support: Matrix
    coefficients: Floats  # [support vector, class]
    gamma: float
    mirrored: bool  # one machine stands for two exclusive classes

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**{**state, "support": Matrix(**state["support"])})

    def state(self) -> State:
        own = {name: getattr(self, name) for name in ("coefficients", "gamma", "mirrored")}
        return own | {"support": self.support.state()}

    def scores(self, matrix: Matrix) -> Scores:
        return Scores.of(self._kernel.times(matrix, self.coefficients), mirrored=self.mirrored)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self.support, self.gamma)


def fit_gaussian(
    matrix: Matrix,
    members: Flags,
    *,
    exclusive: bool,
    c: float,
    gamma: float,
    working_rows: int = WORKING_ROWS,
) -> GaussianModel:
    """Solve the dual for one working set of rows after another, until no row is left to mend."""
    mirrored = exclusive and members.shape[1] == 2
    if mirrored:
        members = members[:, 1:]
    # A coefficient is the dual variable with the sign of its row, so it lies between these.
    signs = np.where(members, 1, -1).astype(np.float32)
    low, high = np.minimum(signs * c, 0), np.maximum(signs * c, 0)
    coefficients, gaps = np.zeros_like(signs), signs.copy()  # a gap is sign - margin
    generator = np.random.default_rng(0)
    for _ in range(_MAX_SWEEPS):
        violations = np.abs(np.clip(coefficients + gaps / 2, low, high) - coefficients) * 2
        if violations.max(initial=0) < 2 * TOLERANCE:
            break
        movable = (violations > 0) | ((low < coefficients) & (coefficients < high))
        rows = generator.permutation(np.flatnonzero(movable.any(axis=1)))
        # Solving one of several sets exactly is wasted work, since the others will move it.
        enough = max(TOLERANCE, violations.max() / 10) if len(rows) > working_rows else TOLERANCE
        for part in map(np.sort, np.array_split(rows, -(-len(rows) // working_rows))):
            block = matrix.take(part)
            own = [np.ascontiguousarray(each[part].T) for each in (coefficients, gaps, low, high)]
            table = Kernel(block, gamma).table(block)
            in_parallel(partial(_solve_class, table, own, float(enough)), range(members.shape[1]))
            del table
            change, coefficients[part] = own[0].T - coefficients[part], own[0].T
            gaps[part] = own[1].T
            moved, others = change.any(axis=1), np.setdiff1d(np.arange(len(matrix)), part)
            if len(others):
                kernel = Kernel(matrix.take(part[moved]), gamma)
                gaps[others] -= kernel.times(matrix.take(others), change[moved])
    support = np.flatnonzero(coefficients.any(axis=1))
    return GaussianModel(matrix.take(support), coefficients[support], gamma, mirrored)


def _solve_class(table: Floats, arrays: list[Floats], tolerance: float, number: int) -> None:
    coefficients, gaps, low, high = (array[number] for array in arrays)
    _descend(table, coefficients, gaps, low, high, tolerance)


@compiled
def _descend(
    table: Floats, coefficients: Floats, gaps: Floats, low: Floats, high: Floats, tolerance: float
) -> None:
    order, due = np.arange(len(gaps)), np.zeros(len(gaps), np.int32)
    worst = np.float32(0)
    for number in range(MAX_PASSES):
        # A step costs a whole row of the table, so small ones wait for the large ones.
        least, worst = max(worst / 3, tolerance / 2), np.float32(0)
        draw_due_rows(order, due, number, True)
        for row in order:
            curvature = table[row, row]
            moved = min(max(coefficients[row] + gaps[row] / curvature, low[row]), high[row])
            step = moved - coefficients[row]
            worst = max(worst, abs(step) * curvature)
            if abs(step) * curvature > least:
                coefficients[row] = moved
                for other in range(len(gaps)):
                    gaps[other] -= step * table[row, other]
        if worst < tolerance:
            break
