"""Confidences are comparable only while the model's cross-validated parameters stay the same."""

from collections.abc import Sequence

from aldaemon.learning.curve import Point


def since_retuning(era: Sequence[Point]) -> Sequence[Point]:
    """The last points that share their parameters. A search that kept them changes nothing."""
    if not era or not era[-1].evidence.tuning:
        return era
    start, latest = len(era), _parameters(era[-1])
    while start and _parameters(era[start - 1]) == latest:
        start -= 1
    return era[start:]


def _parameters(point: Point) -> dict[str, float]:
    return {name: value for name, value in point.evidence.tuning.items() if name != "rows"}
