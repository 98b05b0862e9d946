"""Compiled loops, and the threads that run them side by side."""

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
    except RuntimeError:  # no folder can be written to, so each process compiles its own
        return cast(FunctionT, jit())


def summing(function: FunctionT) -> FunctionT:
    """As `compiled`, and free to reorder a sum so as to vectorise it.

    Only for loops that store nothing. One that also stores gets a vector and a scalar version,
    chosen by where the arrays happen to lie, and the two round differently.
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
    """Map over parts whose results do not depend on each other. Calls must not be nested."""
    if len(parts) < 2 or thread_count() == 1:
        return [work(part) for part in parts]
    return list(_threads().map(work, parts))
