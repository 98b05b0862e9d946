"""What a classifier says of some rows, and the confidence that follows from it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from aldaemon.learning.arrays import Flags, Floats, Ints
from aldaemon.learning.compiled import compiled


@dataclass(frozen=True)
class Scores:
    """One column for each class: one-against-all margins, or probabilities.

    Two exclusive classes with margin m have the columns -m/2 and m/2, so their gap is |m|.
    """

    values: Floats
    probabilistic: bool = False

    def best(self) -> tuple[Ints, Floats]:
        """The one class of each row, with its confidence.

        That is the gap between the top two margins (Vlachos, equation 5), or 1 - normalised
        entropy.
        """
        winners, gaps = _top_two(np.ascontiguousarray(self.values, np.float32))
        if not self.probabilistic:
            return winners, gaps
        entropy = entr(self.values).sum(axis=1) / np.log(self.values.shape[1])
        return winners, np.maximum(1 - entropy, 0).astype(np.float32)

    def each(self) -> tuple[Flags, Floats]:
        """Whether each class applies to each row, with a confidence for every such decision."""
        if not self.probabilistic:
            return self.values > 0, np.abs(self.values)
        entropy = (entr(self.values) + entr(1 - self.values)) / np.log(2)
        return self.values > 0.5, np.maximum(1 - entropy, 0).astype(np.float32)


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
