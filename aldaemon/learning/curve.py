"""The confidence curve: which rounds are on it, and which of them may be compared."""

from collections.abc import Sequence

from msgspec import Struct

from aldaemon.learning.plan import Evidence

REFERENCE_AGE = 3
REFERENCE_SHARES = {"recent": 0.8, "half": 0.5}


class Point(Struct):
    round: int
    labelled: int  # items
    size: int  # units: tokens for spans, else the same as `labelled`
    # Points are comparable only within an era: one model, feature space, label set and pool.
    era: int
    evidence: Evidence

    @property
    def confidence(self) -> float:
        return self.evidence.confidence


def is_point(fresh: int, batch: int) -> bool:
    """Whether enough new labels came to make a round count, so that small changes add no falls."""
    return 2 * fresh >= batch


def current_era(points: Sequence[Point]) -> Sequence[Point]:
    start = len(points)
    while start and points[start - 1].era == points[-1].era:
        start -= 1
    return points[start:]


def reference_points(earlier: Sequence[Point], size: int) -> dict[str, Point]:
    """The points of this era that a new model, trained on `size` units, is compared with."""
    references = {"previous": earlier[-1]} if earlier else {}
    old_enough = earlier[: max(len(earlier) - REFERENCE_AGE + 1, 0)]
    for name, share in REFERENCE_SHARES.items():
        for point in reversed(old_enough):
            if point.size <= share * size:
                references[name] = point
                break
    return references
