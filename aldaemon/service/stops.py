"""The stop event: what it says, and lifting it."""

from typing import Any

import msgspec
import structlog

from aldaemon.learning.stopping.criteria import EXPLANATIONS
from aldaemon.learning.stopping.curve import Point, current_era
from aldaemon.ledger.progress import RAN_OUT, ProjectState
from aldaemon.service.context import Context

log = structlog.get_logger()

_REASONS = {
    "confidence_fell": (
        "the model's confidence has fallen {falls} rounds in a row, so what is left in the pool "
        "no longer teaches it"
    ),
    "settled": "the model's predictions have stopped changing as labels are added",
    "budget": "the budget is spent",
    "pool_exhausted": "nothing is left in the pool to label",
    **EXPLANATIONS,
}


def evidence_of(context: Context, loop: ProjectState, points: list[Point]) -> dict[str, Any]:
    """The fields that the `settled` and `stop` events share."""
    last = points[-1].evidence if points else None
    return {
        "round": loop.round,
        "labelled": context.ledger.labels.count(),
        "confidence": [point.confidence for point in points],
        "comparable_from_round": current_era(points)[0].round if points else None,
        "peak_round": loop.peak_round,
        "falls": loop.falls,
        "kappa": last.kappa if last else {},
        "change": last.change if last else {},
        "signals": last.signals if last else {},
        "audit": msgspec.to_builtins(loop.audit),
    }


def stop(context: Context, loop: ProjectState, reason: str, evidence: dict[str, Any]) -> None:
    why = _REASONS[reason].format(falls=loop.falls)
    labels = "1 label" if evidence["labelled"] == 1 else f"{evidence['labelled']:,} labels"
    ran_out = reason in RAN_OUT
    verb, caveat = ("has ended", "No stopping rule had fired. ") if ran_out else ("can stop", "")
    models = {
        which: str(context.project.model(which))
        for which in ("last", "peak")
        if which in loop.models
    }
    loop.stop = {
        "reason": reason,
        "message": (
            f"Labelling {verb} at {labels}: {why}. {caveat}"
            "This holds for this pool, model and features only."
        ),
        **evidence,
        "pool": context.ledger.items.pool_size(),
        "model": models.get("last"),
        "peak_model": models.get("peak"),
    }
    context.ledger.events.emit("stop", loop.stop)
    logged = {
        key: loop.stop[key]
        for key in ("reason", "round", "labelled", "peak_round", "falls", "message")
    }
    context.ledger.after_commit(lambda: log.info("stop", **logged))


def lift_stop(context: Context, loop: ProjectState, cause: str) -> None:
    loop.stop, loop.round_wanted = None, True
    context.ledger.events.emit("resumed", {"round": loop.round, "cause": cause})
    context.ledger.after_commit(lambda: log.info("resumed", cause=cause))
