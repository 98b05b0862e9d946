"""What a classifier says of some rows, and the confidence that follows from it."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from aldaemon.learning.arrays import Flags, Floats, Ints
from aldaemon.learning.compiled import compiled

# What a model's raw numbers are: margins, log-odds of exclusive classes, or of each class alone.
ToolSync: TypeAlias = Literal["margin", "softmax", "sigmoid"]
_LEAST = np.float32(1e-30)


@dataclass(frozen=True)
class Scores:
    """One column for each class: one-against-all margins, or probabilities.

    Two exclusive classes with margin m have the columns -m/2 and m/2, so their gap is |m|.
    """

    values: Floats
    probabilistic: bool = False

    @classmethod
    def of(cls, raw: Floats, link: ToolSync = "margin", *, mirrored: bool = False) -> Self:
        """`mirrored`: the one column stands for two exclusive classes. Overwrites `raw`."""
        if mirrored:
            raw = _mirror(raw)
        if link == "softmax":
            _lower_to_zero(raw)
            np.exp(raw, out=raw)
            raw /= np.einsum("ij->i", raw)[:, None]
        elif link == "sigmoid":
            raw = 1 / (1 + np.exp(-np.maximum(raw, -80)))
        return cls(raw, probabilistic=link != "margin")

    def best(self) -> tuple[Ints, Floats]:
        """The one class of each row, with its confidence.

        That is the gap between the top two margins (Vlachos, equation 5), or 1 - normalised
        entropy.
        """
        winners, gaps = _top_two(np.ascontiguousarray(self.values, np.float32))
        if not self.probabilistic:
            return winners, gaps
        most = np.float32(np.log(max(self.values.shape[1], 2)))
        entropy = np.einsum("ij->i", _entropy_terms(self.values)) / most
        return winners, np.maximum(1 - entropy, 0).astype(np.float32)

    def each(self) -> tuple[Flags, Floats]:
        """Whether each class applies to each row, with a confidence for every such decision."""
        if not self.probabilistic:
            return self.values > 0, np.abs(self.values)
        entropy = (_entropy_terms(self.values) + _entropy_terms(1 - self.values)) / np.log(2)
        return self.values > 0.5, np.maximum(1 - entropy, 0).astype(np.float32)


def _entropy_terms(probabilities: Floats) -> Floats:
    terms: Floats = np.maximum(probabilities, _LEAST)
    np.log(terms, out=terms)
    terms *= probabilities
    return np.negative(terms, out=terms)


def _mirror(margins: Floats) -> Floats:
    both = np.empty((len(margins), 2), np.float32)
    np.multiply(margins[:, 0], -0.5, out=both[:, 0])
    np.multiply(margins[:, 0], 0.5, out=both[:, 1])
    return both


@compiled
def _lower_to_zero(logits: Floats) -> None:
    """Shift each row so that its top is 0, and keep exp() clear of slow subnormal numbers."""
    for row in range(len(logits)):
        top = logits[row, 0]
        for column in range(1, logits.shape[1]):
            top = max(top, logits[row, column])
        for column in range(logits.shape[1]):
            logits[row, column] = max(logits[row, column] - top, np.float32(-60))


@compiled
def _top_two(values: Floats) -> tuple[Ints, Floats]:
    winners = np.empty(len(values), np.int16)
    gaps = np.empty(len(values), np.float32)
    for row in range(len(values)):
        winner, first, second = 0, values[row, 0], np.float32(-np.inf)
        for column in range(1, values.shape[1]):
            value = values[row, column]
            winner = column if value > first else winner
            second = max(second, min(first, value))
            first = max(first, value)
        winners[row], gaps[row] = winner, first - second
    return winners, gaps
