"""When to stop: a pure function from the recorded curve to a verdict."""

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
    current_era,
    in_steps,
    since_retuning,
    steadiness,
)


class Verdict(Struct):
    stop: str | None = None  # the reason
    settled: bool = False  # advice only
    falls: int = 0
    peak_round: int | None = None


def decide(points: Sequence[Point], settings: Stopping) -> Verdict:
    """Judge the last point of the curve."""
    era = since_retuning(current_era(points))
    if not era:
        return Verdict()
    falls = count_falls(era)
    fell = falls >= settings.falls
    verdict = Verdict(falls=falls, peak_round=peak(era, settings).round)
    if not settings.guard:
        verdict.stop = "confidence_fell" if fell else None
    else:
        verdict.settled = _has_settled(era)
        if fell and _falls_are_real(era, settings):
            verdict.stop = "confidence_fell"
        elif _as_at_half(era) or (
            verdict.settled and (settings.when_settled or _settled_long_ago(era))
        ):
            verdict.stop = "settled"
    verdict.stop = combined_stop(era, settings, verdict.stop)
    return verdict


def peak(era: Sequence[Point], settings: Stopping) -> Point:
    """The most confident point once the model was past its early swings, or the last point.

    With a rare class the first models are the most confident of all, and know nothing. A point
    that is not the peak now never becomes it later, so only one peak model need be kept.
    """
    best, steady = era[0], not settings.guard
    for number, point in enumerate(era):
        if not steady:
            # Until then, follow the top of the run of falls that is under way.
            if not count_falls(era[max(number - 1, 0) : number + 1]):
                best = point
            steady = _agrees(point, "recent", GUARD_KAPPA)
        elif point.confidence > best.confidence:
            best = point
    return best


def _falls_are_real(era: Sequence[Point], settings: Stopping) -> bool:
    """The model is past its early swings, and the falls are not the jitter of small rounds."""
    return _agrees(era[-1], "recent", GUARD_KAPPA) and count_falls(in_steps(era)) >= settings.falls


def _as_at_half(era: Sequence[Point]) -> bool:
    reaches_back = era[-1].size >= 2 * REFERENCE_AGE * STEP  # half is three steps ago or more
    return reaches_back and _agrees(era[-1], "half", SETTLED_KAPPA)


def _has_settled(era: Sequence[Point]) -> bool:
    """Little was gained from the last fifth of the labels, and the last rounds were calm."""
    gained = era[-1].evidence.change.get("recent", 1)
    return gained <= SETTLED_CHANGE and (steadiness(era) or 0) >= STEADY_KAPPA


def _settled_long_ago(era: Sequence[Point]) -> bool:
    """The advice came, and the falls that usually follow it have had time to come too."""
    most = era[-1].size / SETTLED_WAIT
    return any(
        _has_settled(era[: number + 1]) for number, point in enumerate(era) if point.size <= most
    )


def _agrees(point: Point, reference: str, least: float) -> bool:
    kappa = point.evidence.kappa.get(reference)
    return kappa is not None and kappa >= least
