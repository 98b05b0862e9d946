"""What every classifier provides: its scores, and the confidence that follows from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np

from aldaemon.learning.arrays import Flags, Floats, Ints, Stored
from aldaemon.learning.compiled import compiled
from aldaemon.learning.matrix import Matrix

# What a model outputs: margins, logits of exclusive classes, or each class's own log-odds.
Link: TypeAlias = Literal["margin", "softmax", "sigmoid"]
_LEAST = np.float32(1e-30)


@dataclass(frozen=True)
class Scores:
    """One column for each class: one-against-all margins, or probabilities.

    Two exclusive classes with margin m have the columns -m/2 and m/2, so their gap is |m|.
    """

    values: Floats
    probabilistic: bool = False

    @classmethod
    def of(cls, raw: Floats, link: Link = "margin", *, mirrored: bool = False) -> Self:
        """Turn raw outputs into scores, overwriting `raw`. Mirroring makes two columns of one."""
        if mirrored:
            raw = _mirror(raw)
        if link == "softmax":
            _lower_to_zero(raw)
            np.exp(raw, out=raw)
            raw /= np.einsum("ij->i", raw)[:, None]
        elif link == "sigmoid":
            raw = 1 / (1 + np.exp(-np.maximum(raw, -80)))
        return cls(raw, probabilistic=link != "margin")

    def as_margins(self) -> Floats:
        """Rescale probabilities to between -1 and 1, the range between an SVM's margins."""
        return 2 * self.values - 1 if self.probabilistic else self.values

    def best(self) -> tuple[Ints, Floats]:
        """Return each row's best class and its confidence.

        The confidence is the gap between the top two margins (Vlachos, equation 5), or 1 minus the
        normalised entropy.
        """
        winners, gaps = _top_two(np.ascontiguousarray(self.values, np.float32))
        if not self.probabilistic:
            return winners, gaps
        most = np.float32(np.log(max(self.values.shape[1], 2)))
        entropy = np.einsum("ij->i", _entropy_terms(self.values)) / most
        return winners, np.maximum(1 - entropy, 0).astype(np.float32)

    def each(self) -> tuple[Flags, Floats]:
        """Return whether each class applies to each row, and the confidence in each decision."""
        if not self.probabilistic:
            return self.values > 0, np.abs(self.values)
        entropy = (_entropy_terms(self.values) + _entropy_terms(1 - self.values)) / np.log(2)
        return self.values > 0.5, np.maximum(1 - entropy, 0).astype(np.float32)


class Classifier(Stored, ABC):
    form: ClassVar[str]

    @abstractmethod
    def scores(self, matrix: Matrix) -> Scores:
        """Return a column for each class. Several threads may call this at once."""


@dataclass
class SomeClasses(Classifier):
    """A classifier that is asked about only these of its columns. It is never stored."""

    whole: Classifier
    columns: list[int]

    def scores(self, matrix: Matrix) -> Scores:
        scores = self.whole.scores(matrix)
        return Scores(scores.values.take(self.columns, axis=1), scores.probabilistic)


def columns_to_train(members: Flags, *, exclusive: bool) -> tuple[Flags, bool]:
    """Return the classes that need a binary model, and whether the model is *mirrored*.

    Two exclusive classes need only one, since the first class's margin is minus the second's.
    """
    mirrored = exclusive and members.shape[1] == 2
    return members[:, 1:] if mirrored else members, mirrored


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
    """Shift each row so that its maximum is 0, and keep exp() away from slow subnormal numbers."""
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
