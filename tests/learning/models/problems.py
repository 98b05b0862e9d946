"""Small classification problems with rows of unit length."""

import numpy as np
import scipy.sparse

from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.linear import LinearModel


def problem(classes, layout="sparse", rows=240, seed=0):
    """A Matrix, the same rows as one NumPy array, and each row's class."""
    generator = np.random.default_rng(seed)
    codes = np.arange(rows) % classes
    centres = np.random.default_rng(99).normal(size=(classes, 60))
    table = centres[codes] + 2 * generator.normal(size=(rows, 60))
    width = {"sparse": 60, "mixed": 45, "dense": 0}[layout]
    table[:, :width] *= generator.random((rows, width)) < 0.3
    table = (table / np.linalg.norm(table, axis=1, keepdims=True)).astype(np.float32)
    sparse = scipy.sparse.csr_array(table[:, :width])
    return Matrix(sparse.indptr, sparse.indices, sparse.data, width, table[:, width:]), table, codes


def one_hot(codes, classes=None):
    return codes[:, None] == np.arange(classes or codes.max() + 1)


def with_bias(table):
    return np.hstack([table, np.ones((len(table), 1))]).astype(np.float64)


def passing_through(width, link="margin", mirrored=False):
    """A model whose raw outputs are the rows themselves."""
    weights, bias = np.eye(width, dtype=np.float32), np.zeros(width, np.float32)
    none = np.empty(0, np.uint32)
    return LinearModel.from_weights(none, weights, bias, mirrored=mirrored, link=link)
