"""Compiled loops that round the same way on every run.

`compiled` lets LLVM reorder sums. A loop that also writes to memory gets a vector and a scalar
version, chosen by where its arrays happen to lie, and the two then round differently. So loops
that write are `exact`, and only loops that just add up are `compiled`.
"""

from typing import cast

import numba
import numpy as np

from aldaemon.learning.arrays import Floats
from aldaemon.learning.compiled import FunctionT, compiled


def exact(function: FunctionT) -> FunctionT:
    options = {"nogil": True, "fastmath": False, "error_model": "numpy"}
    return cast(FunctionT, numba.njit(cache=True, **options)(function))


@compiled
def total(values: Floats) -> np.float32:
    found = np.float32(0)
    for at in range(len(values)):
        found += values[at]
    return found


@compiled
def total_size(values: Floats) -> np.float32:
    found = np.float32(0)
    for at in range(len(values)):
        found += abs(values[at])
    return found
