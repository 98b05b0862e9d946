"""Estimating the model's score from the audit sample: random items that it never trains on."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt

import numpy as np

from aldaemon.learning.round_types import Estimate
from aldaemon.learning.tasks import Task
from aldaemon.learning.tasks.classification import SingleLabel, rarer_class
from aldaemon.records import Label

_Z = 1.959964  # 95% of a normal distribution lies within this many deviations


def estimate(
    task: Task, classes: Sequence[str], truth: Sequence[Label], predicted: Sequence[Label]
) -> Estimate:
    """Return the task's score with a 95% confidence interval. `classes` are the model's."""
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
    """Estimate F1 from each item's number of matches, and of true and predicted labels together.

    F1 is 2J / (1 + J), where J is the share of matches among all the labels that either side gives.
    J is a proportion, but the mistakes within an item are correlated, so the interval uses an
    effective number of trials.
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
    weight = _Z**2 / trials
    centre, radius = share + weight / 2, sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = (centre - radius) / (1 + weight), (centre + radius) / (1 + weight)
    return min(max(low, 0.0), share), max(min(high, 1.0), share)
