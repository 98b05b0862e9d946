"""Finding each item's best well-formed sequence of classes, in time linear in the classes."""

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import compiled
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.spans.tagging import FIRST, INNER, LAST, ONLY

_NEVER = np.float32(-1e30)


def best_paths(scores: Scores, offsets: Ints) -> tuple[NDArray[np.int16], Floats]:
    """Return each token's class on its item's best path, and that path's lead at the token.

    The lead is over the best path that gives the token another class. A path's score is the sum of
    its margins, or of the logarithms of its probabilities.
    """
    values = np.log(np.maximum(scores.values, 1e-12)) if scores.probabilistic else scores.values
    return _decode(np.ascontiguousarray(values, np.float32), np.array(offsets, np.int64))


@compiled
def _decode(values: Floats, offsets: Ints) -> tuple[NDArray[np.int16], Floats]:
    classes, leads = np.zeros(len(values), np.int16), np.zeros(len(values), np.float32)
    longest = np.diff(offsets).max() if len(values) else 0
    # The best score of the remaining tokens, with a span of each kind open, and then with none.
    ahead = np.empty((longest + 1, values.shape[1] // 4 + 1), np.float32)
    behind = np.empty(ahead.shape[1], np.float32)
    for item in range(len(offsets) - 1):
        start, stop = offsets[item], offsets[item + 1]
        _look_ahead(values[start:stop], ahead)
        _walk(values[start:stop], ahead, behind, classes[start:stop], leads[start:stop])
    return classes, leads


@compiled
def _look_ahead(values: Floats, ahead: Floats) -> None:
    none = ahead.shape[1] - 1
    ahead[len(values)] = _NEVER
    ahead[len(values), none] = 0
    for token in range(len(values) - 1, -1, -1):
        closed = ahead[token + 1, none]
        best = values[token, 0] + closed
        for kind in range(none):
            base, opened = 1 + 4 * kind, ahead[token + 1, kind]
            best = max(best, values[token, base + FIRST] + opened)
            best = max(best, values[token, base + ONLY] + closed)
            ahead[token, kind] = max(
                values[token, base + INNER] + opened, values[token, base + LAST] + closed
            )
        # Only differences matter, and small numbers keep their precision in a long item.
        for kind in range(none):
            ahead[token, kind] -= best
        ahead[token, none] = 0


@compiled
def _walk(
    values: Floats, ahead: Floats, behind: Floats, classes: NDArray[np.int16], leads: Floats
) -> None:
    """Follow the best path, choosing only among the classes that may follow the last choice."""
    none = len(behind) - 1
    behind[:] = _NEVER  # relative to the best path so far that leaves no span open
    state = none
    for token in range(len(values)):
        closed = values[token, 0]
        top, second = closed, _NEVER
        chosen, chosen_score = 0, closed if state == none else _NEVER
        for kind in range(none):
            base, before, opened = 1 + 4 * kind, behind[kind], ahead[token + 1, kind]
            first, only = values[token, base + FIRST], values[token, base + ONLY]
            inner, last = values[token, base + INNER] + before, values[token, base + LAST] + before
            behind[kind], closed = max(first, inner), max(closed, only, last)
            first, inner = first + opened, inner + opened
            for score in (first, only, inner, last):
                top, second = max(top, score), max(second, min(top, score))
            if state == none and max(first, only) > chosen_score:
                chosen, chosen_score = base + (FIRST if first > only else ONLY), max(first, only)
            elif state == kind:
                chosen = base + (INNER if inner > last else LAST)
        for kind in range(none):
            behind[kind] -= closed
        classes[token], leads[token] = chosen, top - second
        state = (chosen - 1) // 4 if chosen and (chosen - 1) % 4 <= INNER else none
