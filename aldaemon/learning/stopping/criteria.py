"""Stopping criteria from other papers, and how they combine with the confidence rule.

Each is a pure function of the `Evidence.signals` recorded since the curve last restarted.
"""

from collections.abc import Callable, Sequence
from statistics import fmean

from aldaemon.config.stopping import RuleName, Stopping
from aldaemon.learning.stopping.curve import Point

# The solvers are not exact, so support vectors and their near-duplicates may lie this far in.
_MARGIN_EDGE = 0.98

# What each stop reason means, for messages.
EXPLANATIONS = {
    "empty_margin": "no unlabelled item is left inside the SVM's margin",
    "low_entropy": "the model predicted every item in the last batch correctly and confidently",
    "committee_agreement": "the committee's members no longer disagree",
    "stabilising_predictions": "the predictions hardly changed from round to round",
}


def combined_stop(curve: Sequence[Point], settings: Stopping, own: str | None) -> str | None:
    """Return the reason to stop at the last point. `own` is the confidence rule's reason, if any.

    With the guard on, the other criteria are ignored while the model predicts only one class. If
    several rules are met, the one listed first gives the reason.
    """
    may_stop = not settings.guard or curve[-1].evidence.kappa.get("previous") is not None

    def reason(rule: RuleName) -> str | None:
        if rule == "confidence":
            return own
        return rule.replace("-", "_") if may_stop and _RULES[rule](curve, settings) else None

    reasons = [reason(rule) for rule in settings.rules]
    if settings.combine == "all" and not all(reasons):
        return None
    return next(filter(None, reasons), None)


def _empty_margin(curve: Sequence[Point], settings: Stopping) -> bool:
    """Schohn and Cohn (2000)."""
    return curve[-1].evidence.signals.get("nearest_margin", 0) >= _MARGIN_EDGE


def _low_entropy(curve: Sequence[Point], settings: Stopping) -> bool:
    """Zhu and Hovy (2007)."""
    signals = curve[-1].evidence.signals
    low = signals.get("batch_entropy", 1) < settings.max_entropy
    return low and signals.get("batch_errors") == 0


def _committee_agreement(curve: Sequence[Point], settings: Stopping) -> bool:
    """Tomanek, Wermter and Hahn (2007)."""
    return curve[-1].evidence.signals.get("committee_agreement", 0) >= settings.committee_kappa


def _stabilising_predictions(curve: Sequence[Point], settings: Stopping) -> bool:
    """Bloodgood and Vijay-Shanker (2009), as implemented by small-text's `KappaAverage`."""
    if len(curve) <= settings.stabilising_rounds:
        return False
    window = curve[-settings.stabilising_rounds :]
    stability = fmean(point.evidence.signals.get("stability", 0) for point in window)
    return stability >= settings.stabilising_kappa


_RULES: dict[RuleName, Callable[[Sequence[Point], Stopping], bool]] = {
    "empty-margin": _empty_margin,
    "low-entropy": _low_entropy,
    "committee-agreement": _committee_agreement,
    "stabilising-predictions": _stabilising_predictions,
}
