"""A feature matrix with a sparse part and a dense part, so that neither needs converting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, Stored, offsets_of, read_only
from aldaemon.learning.compiled import compiled


@dataclass
class Matrix(Stored):
    """`width` sparse columns in CSR form, followed by `dense`. Either part may be empty."""

    indptr: Ints
    indices: NDArray[np.uint32]
    values: Floats
    width: int
    dense: NDArray[Any]
    step: float = 0  # if not 0, `dense` holds eight-bit multiples of this

    def __post_init__(self) -> None:
        self.indptr = read_only(self.indptr, np.int64)
        self.indices = read_only(self.indices, np.uint32)
        self.values = read_only(self.values, np.float32)
        self.dense = read_only(self.dense, np.int8 if self.step else np.float32)

    @classmethod
    def of_sparse(cls, indptr: Ints, indices: NDArray[Any], values: Floats, width: int) -> Self:
        return cls(indptr, indices, values, width, np.empty((len(indptr) - 1, 0), np.float32))

    @classmethod
    def of(cls, array: Any) -> Self:
        """Wrap a NumPy array or a SciPy sparse matrix."""
        if scipy.sparse.issparse(array):
            rows = scipy.sparse.csr_array(array, copy=True)
            rows.sum_duplicates()
            return cls.of_sparse(rows.indptr, rows.indices, rows.data, rows.shape[1])
        no_entries = np.zeros(len(array) + 1, np.int64)
        return cls(no_entries, np.empty(0, np.uint32), np.empty(0, np.float32), 0, array)

    @classmethod
    def stack(cls, parts: Sequence["Matrix"]) -> "Matrix":
        if len(parts) == 1:
            return parts[0]
        return cls(
            offsets_of(np.concatenate([np.diff(part.indptr) for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].width,
            np.concatenate([part.dense for part in parts]),
            parts[0].step,
        )

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def take(self, rows: Ints) -> "Matrix":
        starts = self.indptr[rows]
        indptr = offsets_of(self.indptr[rows + 1] - starts)
        indices, values = _copy_rows(self.indices, self.values, starts, indptr)
        return Matrix(indptr, indices, values, self.width, self.dense[rows], self.step)

    def in_floats(self) -> "Matrix":
        if not self.step:
            return self
        return replace(self, dense=self.dense * np.float32(self.step), step=0)

    def compact(self) -> tuple["Matrix", NDArray[np.uint32]]:
        """Drop the sparse columns that no row uses, and also return the columns that are left."""
        indices, columns = _renumber(self.indices, self.width)
        return replace(self, indices=indices, width=len(columns)), columns

    def sparse_part(self) -> Any:
        """Return the sparse columns as a SciPy matrix."""
        parts = (self.values, self.indices.astype(np.int32), self.indptr.astype(np.int32))
        return scipy.sparse.csr_matrix(parts, shape=(len(self), self.width))

    def for_scikit_learn(self, columns: NDArray[np.uint32]) -> Any:
        """Join these sparse columns and the dense part into one SciPy or NumPy matrix."""
        dense = self.in_floats().dense
        if not self.width:
            return np.array(dense)
        rows = self.sparse_part()[:, columns]
        if self.dense.shape[1]:
            rows = scipy.sparse.hstack([rows, scipy.sparse.csr_matrix(dense)], format="csr")
        rows.sort_indices()
        return rows


@compiled
def _copy_rows(
    indices: NDArray[np.uint32], values: Floats, starts: Ints, indptr: Ints
) -> tuple[NDArray[np.uint32], Floats]:
    new_indices = np.empty(indptr[-1], np.uint32)
    new_values = np.empty(indptr[-1], np.float32)
    for row in range(len(starts)):
        source, target = np.uint64(starts[row]), np.uint64(indptr[row])
        for step in range(np.uint64(indptr[row + 1] - indptr[row])):
            new_indices[target + step] = indices[source + step]
            new_values[target + step] = values[source + step]
    return new_indices, new_values


@compiled
def _renumber(
    indices: NDArray[np.uint32], width: int
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    place = np.zeros(width, np.uint32)
    columns = np.empty(min(width, len(indices)), np.uint32)
    renumbered = np.empty(len(indices), np.uint32)
    used = 0
    for entry in range(len(indices)):
        column = indices[entry]
        if place[column] == 0:
            columns[used] = column
            used += 1
            place[column] = used
        renumbered[entry] = place[column] - 1
    return renumbered, columns[:used]
