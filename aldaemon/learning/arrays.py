"""Names for the arrays that the learning code passes around."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aldaemon.records import Item

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# What an object needs to be stored: arrays, JSON values, and further states under their names.
State: TypeAlias = Mapping[str, Any]

# An encoder, as the learning code sees it: it gives one vector for each item.
Embed: TypeAlias = Callable[[Sequence[Item]], Floats]


def offsets_of(lengths: Ints) -> Ints:
    """Where each of several runs starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def join_ranges(starts: Ints, stops: Ints) -> Ints:
    """`range(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def read_only(array: NDArray[Any], dtype: type = np.float32) -> NDArray[Any]:
    """A view like that of a mapped file, so that a loop is compiled once for both."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def draw(free_from: range, taken: Collection[int], count: int, *seed: int) -> list[int]:
    """Up to `count` rows of the range that are not taken, in random order."""
    excluded = {row for row in taken if row in free_from}
    wanted = min(count + len(excluded), len(free_from))
    drawn = (
        np.random.default_rng(seed).choice(len(free_from), wanted, replace=False) + free_from.start
    )
    return [row for row in drawn.tolist() if row not in excluded][:count]
