"""The model's score, estimated from items drawn at random that it was never trained on."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

import numpy as np

from aldaemon.learning.round_types import Estimate
from aldaemon.learning.tasks import Task
from aldaemon.learning.tasks.single_label import SingleLabel, rarer_class
from aldaemon.records import Label

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations


def estimate(
    task: Task, classes: Sequence[str], truth: Sequence[Label], predicted: Sequence[Label]
) -> Estimate:
    """The task's score with a 95% interval. `classes` are the model's."""
    if not isinstance(task, SingleLabel):
        totals = [len(right) + len(guess) for right, guess in zip(truth, predicted, strict=True)]
        shared = [
            task.score([right], [guess]) * total / 2
            for right, guess, total in zip(truth, predicted, totals, strict=True)
        ]
        return _f1(shared, totals, "micro-F1" if not task.exclusive else "span F1")
    # A small audit may have missed the rarer of two classes, so the model's classes count too.
    counts = Counter([*classes, *truth])
    pairs = list(zip(truth, predicted, strict=True))
    if len(counts) == 2:
        rarer = rarer_class(counts)
        totals = [pair.count(rarer) for pair in pairs]
        return _f1([total // 2 for total in totals], totals, f"F1 of {rarer}")
    accuracy = sum(right == guess for right, guess in pairs) / len(pairs)
    return Estimate(accuracy, *_wilson(accuracy, len(pairs)), len(pairs), "accuracy")


def _f1(shared: Sequence[float], totals: Sequence[int], measure: str) -> Estimate:
    """From each item's matches, and the sizes of its two answers together.

    F1 is 2J / (1 + J), where J is the share of matches among all that either side names. J is a
    proportion, but an item's mistakes come together, so it rests on fewer trials than it seems.
    """
    hits = np.array(shared, np.float64)
    named = np.array(totals) - hits
    items = int(np.count_nonzero(named))
    if not items:
        return Estimate(0.0, 0.0, 1.0, len(totals), measure)
    share = float(hits.sum() / named.sum())
    variance = float(np.square(hits - share * named).sum() / named.sum() ** 2)
    trials = min(share * (1 - share) / variance, named.sum()) if variance > 1e-12 else items
    score, low, high = (2 * at / (1 + at) for at in (share, *_wilson(share, float(trials))))
    return Estimate(score, low, high, len(totals), measure)


def _wilson(share: float, trials: float) -> tuple[float, float]:
    pull = _Z**2 / trials
    centre, reach = share + pull / 2, sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return min(max(low, 0.0), share), max(min(high, 1.0), share)
