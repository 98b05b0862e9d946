"""Array types and helpers that all the learning code shares. They need only NumPy."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import Field, fields
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.round_types import SPACE_SAMPLE_ITEMS
from aldaemon.records import Item

Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Flags: TypeAlias = NDArray[np.bool_]

# An object in the form that is saved: arrays, JSON values and nested states, by name.
State: TypeAlias = Mapping[str, Any]


class Part(NamedTuple):
    """The columns that one layer of one encoder gives, and how much they should count."""

    width: int
    weight: float


class Embed(Protocol):
    """Encoders, as the learning code sees them."""

    def __call__(self, items: Sequence[Item], /) -> Floats:
        """Return a row for each item or, in a spans project, for each token."""

    @property
    def parts(self) -> list[Part]: ...


class Stored:
    """A dataclass that is saved as its fields, so renaming a field changes the stored format."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

    def state(self) -> State:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: each.state() if isinstance(each, Stored) else each for name, each in values}


def offsets_of(lengths: Ints) -> Ints:
    """Return where each of several consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def join_ranges(starts: Ints, stops: Ints) -> Ints:
    """Concatenate `range(start, stop)` for each pair."""
    lengths = stops - starts
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def unit_length(rows: NDArray[Any]) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-30), np.float32)


def one_hot(codes: Ints, classes: int) -> Flags:
    """Return `members[row, class]`. A code of -1 marks no class."""
    return np.equal(codes[:, None], np.arange(classes))


def code_points(texts: Sequence[str]) -> tuple[NDArray[np.uint32], Ints]:
    """Return the characters of all the texts in one array, and each text's offset in it."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    return characters, offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))


def read_only(array: NDArray[Any], dtype: type = np.float32) -> NDArray[Any]:
    """Return a read-only view, like a mapped file's, so that Numba compiles one loop for both."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def space_sample(rows: int, seed: int) -> Ints:
    """Return the rows that a feature space is fitted on, in random order."""
    return np.random.default_rng(seed).choice(rows, min(rows, SPACE_SAMPLE_ITEMS), replace=False)


def draw(free_from: range, taken: Collection[int], count: int, *seed: int) -> list[int]:
    """Up to `count` rows of the range that are not taken, in random order."""
    excluded = {row for row in taken if row in free_from}
    wanted = min(count + len(excluded), len(free_from))
    drawn = (
        np.random.default_rng(seed).choice(len(free_from), wanted, replace=False) + free_from.start
    )
    return [row for row in drawn.tolist() if row not in excluded][:count]
