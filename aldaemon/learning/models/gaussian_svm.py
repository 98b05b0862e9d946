"""SVMs with a Gaussian kernel: scikit-learn's `SVC`, trained one against all.

A model keeps only its support vectors, coefficients and intercepts. It is therefore stored as plain
arrays, and a row's kernel values are computed once for all classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from aldaemon.learning.arrays import Flags, Floats, State
from aldaemon.learning.compiled import in_parallel
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier, Scores, columns_to_train
from aldaemon.learning.models.descent import squared_norms
from aldaemon.learning.models.linear import dot_rows

# Up to this many training rows, the kernel is computed once for all classes, in at most 512 MB.
# `SVC` is many times slower when it computes the kernel itself, but needs less memory.
PRECOMPUTED_ROWS = 8000
_ROWS_AT_ONCE = 128
_LOWEST_EXPONENT = -60  # keeps exp() away from subnormal numbers, which are slow


@dataclass
class GaussianModel(Classifier):
    form: ClassVar[str] = "gaussian"

    support: Matrix
    coefficients: Floats  # [support vector, class]
    intercepts: Floats
    gamma: float
    mirrored: bool  # one SVM stands for two exclusive classes

    @classmethod
    def restore(cls, state: State) -> Self:
        # Models without intercepts come from a solver that added 1 to the kernel instead.
        intercepts = state["coefficients"].sum(axis=0, dtype=np.float64).astype(np.float32)
        return cls(**{"intercepts": intercepts, **state, "support": Matrix(**state["support"])})

    def scores(self, matrix: Matrix) -> Scores:
        by_class = np.ascontiguousarray(self.coefficients.T)
        margins = np.empty((len(matrix), len(by_class)), np.float32)
        for rows, values in self._kernel.in_chunks(matrix.in_floats()):
            margins[rows] = dot_rows(values, by_class) + self.intercepts
        return Scores.of(margins, mirrored=self.mirrored)

    @cached_property
    def _kernel(self) -> "_Kernel":
        return _Kernel(self.support, self.gamma)


def fit_gaussian(
    matrix: Matrix, members: Flags, *, exclusive: bool, c: float, gamma: float
) -> GaussianModel:
    from sklearn.svm import SVC  # slow to import, and most projects never need it

    members, mirrored = columns_to_train(members, exclusive=exclusive)
    if len(matrix) <= PRECOMPUTED_ROWS:
        kernel, inputs = "precomputed", np.empty((len(matrix), len(matrix)))
        for rows, values in _Kernel(matrix, gamma).in_chunks(matrix):
            inputs[rows] = values
    else:
        kernel, inputs = "rbf", matrix.for_scikit_learn(matrix.compact()[1]).astype(np.float64)
    coefficients = np.zeros(members.shape, np.float32)
    # A class with examples on one side only has no SVM, and lies on that side's margin.
    intercepts = np.where(members.any(axis=0), 1, -1).astype(np.float32)

    def fit_class(number: int) -> None:
        svc = SVC(C=c, kernel=kernel, gamma=gamma, random_state=0).fit(inputs, members[:, number])
        coefficients[svc.support_, number] = np.ones(1) @ svc.dual_coef_  # it may be sparse
        intercepts[number] = svc.intercept_[0]

    in_parallel(fit_class, np.flatnonzero(members.any(axis=0) & ~members.all(axis=0)).tolist())
    support = np.flatnonzero(coefficients.any(axis=1))
    return GaussianModel(matrix.take(support), coefficients[support], intercepts, gamma, mirrored)


def mean_squared_length(matrix: Matrix) -> float:
    """Rows of zeros are left out. The result is 1 if there are no others."""
    lengths = _squared_lengths(matrix)
    return float(lengths[lengths > 0].mean()) if lengths.any() else 1.0


class _Kernel:
    """exp(-gamma * squared distance) to each row of `basis`.

    scikit-learn's `rbf_kernel` uses BLAS, so a row's values would depend on the rows around it.
    """

    def __init__(self, basis: Matrix, gamma: float) -> None:
        self._by_column: Any = basis.sparse_part().T.tocsr()
        self._dense, self._lengths = basis.dense, _squared_lengths(basis)
        self._gamma = np.float32(gamma)

    def in_chunks(self, matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
        """Yield the values for a few rows at a time, so that a large pool needs little memory."""
        from sklearn.utils.extmath import safe_sparse_dot

        sparse, lengths = matrix.sparse_part(), _squared_lengths(matrix)
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            values = dot_rows(matrix.dense[rows], self._dense)
            if self._by_column.nnz:
                values += safe_sparse_dot(sparse[rows], self._by_column, dense_output=True)
            values *= 2
            values -= lengths[rows, None]
            values -= self._lengths  # now minus the squared distance
            values *= self._gamma
            yield rows, np.exp(np.clip(values, _LOWEST_EXPONENT, 0, out=values), out=values)


def _squared_lengths(matrix: Matrix) -> Floats:
    norms = squared_norms(matrix.indptr, matrix.values, matrix.dense, float(matrix.step))
    return norms - np.float32(1)  # no bias
