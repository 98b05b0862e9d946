"""Measures of agreement and quality, and the votes that resolve annotators' disagreements."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Answer = TypeVar("Answer", bound=Hashable)

_FEW, _FEW_SHARE = 10, 0.05


def kappa(ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
    """Return Cohen's kappa for two arrays of classes, or None if either is almost all one class.

    Two models that have found the same few items of a rare class agree perfectly, although they
    have learnt little.
    """
    classes = int(max(ours.max(initial=0), theirs.max(initial=0))) + 1
    shares = [np.bincount(side, minlength=classes) / max(len(side), 1) for side in (ours, theirs)]
    others = min(round((1 - share.max()) * len(ours)) for share in shares)
    if not others or others < min(_FEW, _FEW_SHARE * len(ours)):
        return None
    by_chance = float(shares[0] @ shares[1])
    return (float(np.mean(ours == theirs)) - by_chance) / (1 - by_chance)


def micro_f1(truth: Iterable[Iterable[Hashable]], predicted: Iterable[Iterable[Hashable]]) -> float:
    """Return F1 over the members of paired sets, or 1 if all the sets are empty."""
    shared = total = 0
    for right, guessed in zip(map(set, truth), map(set, predicted), strict=True):
        shared += len(right & guessed)
        total += len(right) + len(guessed)
    return 2 * shared / total if total else 1.0


def plurality(answers: Sequence[Answer]) -> Answer:
    """Return the commonest answer. The latest one breaks ties."""
    counts = Counter(answers)
    return max(reversed(answers), key=counts.__getitem__)


def majority_members(answers: Sequence[Iterable[Answer]]) -> set[Answer]:
    """Vote separately on each member of several sets. The last set breaks ties."""
    counts = Counter(member for answer in answers for member in set(answer))
    latest = set(answers[-1])
    return {
        member for member, count in counts.items() if 2 * count + (member in latest) > len(answers)
    }
