"""The stopping rules that Vlachos compares his with, and their combination with it.

Each is a pure function of the `Evidence.signals` of the current era's points.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from aldaemon.config.stopping import RuleName, Stopping
from aldaemon.learning.stopping.curve import Point

# The solvers leave support vectors, and so their near copies in the pool, this close to 1.
_MARGIN_EDGE = 0.98

# What each stop reason means, for messages.
EXPLANATIONS = {
    "empty_margin": "no unlabelled item is left inside the SVM's margin",
    "low_entropy": "the model was sure of every item in the last batch, and right",
    "committee_agreement": "the committee's members no longer disagree",
    "stabilising_predictions": "the predictions hardly changed from round to round",
}


def combined_stop(era: Sequence[Point], settings: Stopping, own: str | None) -> str | None:
    """The reason to stop at the last point. `own` is the confidence rule's, if it has one.

    With the guard, no rival counts while the model predicts one class only. Where several rules
    hold, the first listed gives the reason.
    """
    may_stop = not settings.guard or era[-1].evidence.kappa.get("previous") is not None

    def reason(rule: RuleName) -> str | None:
        if rule == "confidence":
            return own
        return rule.replace("-", "_") if may_stop and _RULES[rule](era, settings) else None

    reasons = [reason(rule) for rule in settings.rules]
    if settings.combine == "all" and not all(reasons):
        return None
    return next(filter(None, reasons), None)


def _empty_margin(era: Sequence[Point], settings: Stopping) -> bool:
    """Schohn and Cohn (2000)."""
    return era[-1].evidence.signals.get("nearest_margin", 0) >= _MARGIN_EDGE


def _low_entropy(era: Sequence[Point], settings: Stopping) -> bool:
    """Zhu and Hovy (2007)."""
    signals = era[-1].evidence.signals
    low = signals.get("batch_entropy", 1) < settings.max_entropy
    return low and signals.get("batch_errors") == 0


def _committee_agreement(era: Sequence[Point], settings: Stopping) -> bool:
    """Tomanek, Wermter and Hahn (2007)."""
    return era[-1].evidence.signals.get("committee_agreement", 0) >= settings.committee_kappa


def _stabilising_predictions(era: Sequence[Point], settings: Stopping) -> bool:
    """Bloodgood and Vijay-Shanker (2009), as small-text's `KappaAverage` has it."""
    if len(era) <= settings.stabilising_rounds:
        return False
    window = era[-settings.stabilising_rounds :]
    stability = fmean(point.evidence.signals.get("stability", 0) for point in window)
    return stability >= settings.stabilising_kappa


_RULES: dict[RuleName, Callable[[Sequence[Point], Stopping], bool]] = {
    "empty-margin": _empty_margin,
    "low-entropy": _low_entropy,
    "committee-agreement": _committee_agreement,
    "stabilising-predictions": _stabilising_predictions,
}
