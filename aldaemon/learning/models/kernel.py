"""The Gaussian kernel between feature rows, worked out a few rows at a time."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import compiled
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.descent import squared_norms
from aldaemon.learning.models.products import dot_rows

_ROWS_AT_ONCE = 128
_COMMON_SHARE = 0.1


class Kernel:
    """1 + exp(-gamma * squared distance) to each row of `basis`. The 1 stands for the bias."""

    def __init__(self, basis: Matrix, gamma: float) -> None:
        compact, columns = basis.compact()
        # The last place is that of unseen columns, and lists no rows.
        self._places = np.full(int(columns.max(initial=0)) + 2, len(columns), np.uint32)
        self._places[columns] = np.arange(len(columns))
        parts = (compact.values, compact.indices, compact.indptr)
        index = scipy.sparse.csr_array(parts, shape=(len(basis), len(columns) + 1)).tocsc()
        # A common column is quicker to add whole than to scatter.
        is_common = np.diff(index.indptr) > _COMMON_SHARE * len(basis)
        self._index = (
            index.indptr.astype(np.uint64),
            index.indices.astype(np.uint32),
            index.data,
            np.where(is_common, np.cumsum(is_common) - 1, -1),
            np.ascontiguousarray(index[:, np.flatnonzero(is_common)].T.toarray()),
        )
        self._dense, self._norms, self._gamma = basis.dense, _norms(basis), np.float32(gamma)

    def table(self, matrix: Matrix) -> Floats:
        table = np.empty((len(matrix), len(self._norms)), np.float32)
        for rows, values in self._pieces(matrix):
            table[rows] = values
        return table

    def times(self, matrix: Matrix, coefficients: Floats) -> Floats:
        """`table(matrix) @ coefficients`, without holding the table."""
        by_class = np.ascontiguousarray(coefficients.T)
        sums = np.empty((len(matrix), coefficients.shape[1]), np.float32)
        for rows, values in self._pieces(matrix):
            sums[rows] = dot_rows(values, by_class)
        return sums

    def _pieces(self, matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
        norms = _norms(matrix)
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            rows = slice(start, min(start + _ROWS_AT_ONCE, len(matrix)))
            values = dot_rows(matrix.dense[rows], self._dense)
            entries = (matrix.indptr[start : rows.stop + 1], matrix.indices, matrix.values)
            _add_sparse_products(*entries, self._places, *self._index, values)
            _to_exponents(values, norms[rows], self._norms, self._gamma)
            np.exp(values, out=values)
            values += 1
            yield rows, values


def mean_squared_length(matrix: Matrix) -> float:
    """Of the rows that are not all zeros; 1 if there are none."""
    norms = _norms(matrix)
    return float(norms[norms > 0].mean()) if norms.any() else 1.0


def _norms(matrix: Matrix) -> Floats:
    return squared_norms(matrix.indptr, matrix.values, matrix.dense) - np.float32(1)


@compiled
def _add_sparse_products(
    indptr: Ints,
    indices: NDArray[np.uint32],
    values: Floats,
    places: NDArray[np.uint32],
    starts: NDArray[np.uint64],
    holders: NDArray[np.uint32],
    held: Floats,
    common_places: Ints,
    common: Floats,
    products: Floats,
) -> None:
    unseen = np.uint32(len(places) - 1)
    for row in range(len(indptr) - 1):
        out = products[row]
        for entry in range(indptr[row], indptr[row + 1]):
            place, value = places[min(indices[entry], unseen)], values[entry]
            if common_places[place] >= 0:
                whole = common[common_places[place]]
                for holder in range(len(out)):
                    out[holder] += value * whole[holder]
            else:
                for at in range(starts[place], starts[place + 1]):
                    out[holders[at]] += value * held[at]


@compiled
def _to_exponents(products: Floats, ours: Floats, theirs: Floats, gamma: np.float32) -> None:
    for row in range(len(products)):
        for column in range(len(theirs)):
            distance = ours[row] + theirs[column] - np.float32(2) * products[row, column]
            products[row, column] = max(-gamma * max(distance, np.float32(0)), np.float32(-60))
