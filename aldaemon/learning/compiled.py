"""Compiling loops with Numba, and running them on several threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar, cast

import numba

from aldaemon.errors import ConfigError, short_repr

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
In = TypeVar("In")
Out = TypeVar("Out")


def compiled(function: FunctionT, **options: object) -> FunctionT:
    """Compile a loop on first use, keep the machine code on disk, and release the GIL."""
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return cast(FunctionT, jit(cache=True))
    except RuntimeError:  # no cache folder is writable, so each process compiles again
        return cast(FunctionT, jit())


def summing(function: FunctionT) -> FunctionT:
    """Compile a loop, and let the compiler reorder its sums in order to vectorise them.

    Use this only for loops that write to no array. A loop that does gets both a vector and a scalar
    version, which round differently, and the arrays' addresses decide which one runs.
    """
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})


def can_cache() -> bool:
    probe: Any = compiled(lambda: None)
    return probe.stats.cache_path is not None


@cache
def thread_count() -> int:
    if chosen := os.environ.get("ALDAEMON_THREADS"):
        if not (chosen.isdecimal() and int(chosen)):
            raise ConfigError(f"ALDAEMON_THREADS should be 1 or more, got {short_repr(chosen)}")
        return int(chosen)
    return min(8, int(numba.config.NUMBA_DEFAULT_NUM_THREADS))


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="maths")


def in_parallel(work: Callable[[In], Out], parts: Sequence[In]) -> list[Out]:
    """Map `work` over independent parts. Calls must not be nested, since they share one pool."""
    if len(parts) < 2 or thread_count() == 1:
        return [work(part) for part in parts]
    return list(_threads().map(work, parts))
