"""The stopping rule: a pure function from the recorded curve to a verdict."""

from collections.abc import Sequence

from msgspec import Struct

from aldaemon.config.stopping import Stopping
from aldaemon.learning.stopping.criteria import combined_stop
from aldaemon.learning.stopping.curve import (
    GUARD_KAPPA,
    REFERENCE_AGE,
    SETTLED_CHANGE,
    SETTLED_KAPPA,
    SETTLED_WAIT,
    STEADY_KAPPA,
    STEP,
    Point,
    count_falls,
    current_segment,
    in_steps,
    since_retuning,
    steadiness,
)


class Verdict(Struct):
    stop: str | None = None  # the reason to stop
    settled: bool = False  # this is advice, and does not stop the project
    falls: int = 0
    peak_round: int | None = None


def decide(points: Sequence[Point], settings: Stopping) -> Verdict:
    """Decide whether to stop at the curve's last point."""
    curve = since_retuning(current_segment(points))
    if not curve:
        return Verdict()
    falls = count_falls(curve)
    fell = falls >= settings.falls
    verdict = Verdict(falls=falls, peak_round=peak(curve, settings).round)
    if not settings.guard:
        verdict.stop = "confidence_fell" if fell else None
    else:
        verdict.settled = _has_settled(curve)
        if fell and _falls_are_real(curve, settings):
            verdict.stop = "confidence_fell"
        elif _unchanged_since_half(curve) or (
            verdict.settled and (settings.when_settled or _settled_long_ago(curve))
        ):
            verdict.stop = "settled"
    verdict.stop = combined_stop(curve, settings, verdict.stop)
    return verdict


def peak(curve: Sequence[Point], settings: Stopping) -> Point:
    """Return the most confident point after the predictions have become stable.

    Earlier points are ignored because, with a rare class, the first models are the most confident
    although they have learnt nothing. A point that is not the peak now never becomes it later, so
    only one peak model has to be kept.
    """
    best, stable = curve[0], not settings.guard
    for number, point in enumerate(curve):
        if not stable:
            # Until the predictions are stable, follow the start of the current run of falls.
            if not count_falls(curve[max(number - 1, 0) : number + 1]):
                best = point
            stable = _agrees(point, "recent", GUARD_KAPPA)
        elif point.confidence > best.confidence:
            best = point
    return best


def _falls_are_real(curve: Sequence[Point], settings: Stopping) -> bool:
    """Whether the predictions are stable, and the falls are more than the noise of small rounds."""
    return (
        _agrees(curve[-1], "recent", GUARD_KAPPA) and count_falls(in_steps(curve)) >= settings.falls
    )


def _unchanged_since_half(curve: Sequence[Point]) -> bool:
    """Whether the predictions are nearly the same as they were with half the labels."""
    reaches_back = curve[-1].size >= 2 * REFERENCE_AGE * STEP  # half is at least three steps back
    return reaches_back and _agrees(curve[-1], "half", SETTLED_KAPPA)


def _has_settled(curve: Sequence[Point]) -> bool:
    """Whether the last fifth of the labels gained little, and recent rounds agree closely."""
    gained = curve[-1].evidence.change.get("recent", 1)
    return gained <= SETTLED_CHANGE and (steadiness(curve) or 0) >= STEADY_KAPPA


def _settled_long_ago(curve: Sequence[Point]) -> bool:
    """Whether the model settled so long ago that confidence has had time to fall."""
    most = curve[-1].size / SETTLED_WAIT
    return any(
        _has_settled(curve[: number + 1])
        for number, point in enumerate(curve)
        if point.size <= most
    )


def _agrees(point: Point, reference: str, least: float) -> bool:
    kappa = point.evidence.kappa.get(reference)
    return kappa is not None and kappa >= least
