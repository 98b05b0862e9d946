"""The sentences that `status` and the report share."""

import time

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.curve import (
    GUARD_KAPPA,
    SETTLED_CHANGE,
    SETTLED_KAPPA,
    SETTLED_WAIT,
    STEADY_KAPPA,
)
from aldaemon.reporting.status import Status

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """Never round to 0% or 100% from a share that is only close to it."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return f"{duration(seconds)} ago" if seconds >= 2 else "just now"


def duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return counted(int(seconds // length), unit)
    return "a second"


def kappa_shown(kappa: float) -> str:
    """Round down, so that a value never seems to have reached a threshold that it has not."""
    return f"{(kappa + 1e-9) * 1000 // 1 / 1000:.3f}"


def audit_sentence(audit: Estimate) -> str:
    return (
        f"{audit.measure} {audit.score:.1%} (95% interval {audit.low:.1%} to {audit.high:.1%}), "
        f"measured on an audit sample of {counted(audit.items, 'item')}"
    )


def wait_sentence(status: Status) -> str:
    daemon = status.daemon
    if daemon is None:
        return "the daemon to run; start it with `aldaemon run`"
    match status.waiting_for:
        case "redis":
            return "Redis to answer again; the daemon keeps trying"
        case "repair":
            return "the problem below to be fixed"
        case "import":
            return f"the pool to be read: {counted(daemon.items_read or 0, 'item')} so far"
        case "workers":
            return "a worker, since none is running; start one with `aldaemon worker`"
        case "tool":
            failing = daemon.connector and daemon.connector["problem"]
            return "the annotation tool" + (" to work again" if failing else " to be read")
        case "features":
            return featurising_sentence(status) or "features"
        case "training":
            return f"round {status.round + 1:,} to finish"
        case "answers":
            sent = status.oldest_outstanding_at
            oldest = f"; the oldest was sent {ago(sent)}" if sent else ""
            return f"answers to {counted(status.outstanding, 'item')}{oldest}"
    return "the daemon to finish starting"


def featurising_sentence(status: Status) -> str | None:
    if not (status.daemon and status.daemon.featurised):
        return None
    done, count = status.daemon.featurised
    kind = status.recipe.get("features", {}).get("kind") or ""
    what = "embeddings" if "embeddings" in kind else "features"
    left = status.daemon.seconds_left
    wait = "" if left is None else f", about {duration(left)} left"
    return f"{what}: {done:,} of {counted(count, 'item')} ({100 * done // max(count, 1)}%){wait}"


def fine_tuning_sentence(status: Status) -> str | None:
    parts = []
    if (last := status.fine_tuning) and (cause := last["failure"]):
        parts.append(f"It failed at {counted(last['labelled'], 'label')}: {cause}.")
    elif last and (trial := last["trial"]):
        use = "The model includes it." if last["in_use"] else "The model does not include it."
        parts.append(
            f"At {counted(last['labelled'], 'label')}, it took the score on {trial['items']:,} "
            f"held-out labels from {trial['without']:.2f} to {trial['tuned']:.2f}. Those items "
            f"were chosen for being hard, so the pool's score is usually higher. {use}"
        )
    if status.daemon and status.daemon.is_fine_tuning:
        parts.append("It is running now" + (", for the final model." if status.stop else "."))
    return " ".join(parts) or None


def stop_conditions(status: Status) -> dict[str, str]:
    """Describe the progress towards each kind of stop, under a short heading."""
    stopping, conditions = status.recipe.get("stopping"), {}
    if not stopping:
        return {}
    rules_apply = status.confidence_set >= FEWEST_CONFIDENCE_ITEMS
    if rules_apply and "confidence" in stopping["rules"]:
        fallen = f"has fallen {counted(status.falls, 'round')} in a row"
        conditions["Falls"] = (
            f"Confidence {fallen if status.falls else 'is not falling'}. "
            f"A stop needs {counted(stopping['falls'], 'fall')} in a row."
        )
        if stopping["guard"]:
            conditions |= _stability_conditions(status, stopping["when_settled"])
    if rules_apply and set(stopping["rules"]) != {"confidence"}:
        needed = "all" if stopping["combine"] == "all" else "any one"
        conditions["Rules"] = f"A stop needs {needed} of these: {', '.join(stopping['rules'])}."
    if budget := stopping["budget"]:
        conditions["Budget"] = f"{status.labelled:,} of {counted(budget, 'label')} have been used."
    if status.curve_restarted:
        conditions["Restarted"] = f"The confidence curve restarted: {status.curve_restarted}."
    return conditions


def _stability_conditions(status: Status, when_settled: bool) -> dict[str, str]:
    recent = status.kappa.get("recent")
    if recent is None:
        why = (
            "the model, or an earlier one, predicts almost only one class"
            if "recent" in status.kappa
            else "there is no earlier model to compare with"
        )
        return {"Stability": f"Falls cannot stop the project yet, because {why}."}
    verdict = "stable enough" if recent >= GUARD_KAPPA else "not yet stable enough"
    conditions = {
        "Stability": (
            f"Predictions are {verdict} for falls to stop the project. Their agreement (kappa) "
            f"with the model trained on 80% of the labels is {kappa_shown(recent)}, and must be "
            f"at least {GUARD_KAPPA}."
        ),
        "Settled": _settled_sentences(status, when_settled),
    }
    if (half := status.kappa.get("half")) is not None:
        conditions["Long term"] = (
            f"Kappa with the model trained on half of the labels is {kappa_shown(half)}. "
            f"The project stops if it reaches {SETTLED_KAPPA}."
        )
    return conditions


def _settled_sentences(status: Status, when_settled: bool) -> str:
    if status.settled:
        return (
            f"The model settled at {counted(status.settled['labelled'], 'label')}, so more labels "
            f"will probably change little. The project stops if it is still settled at "
            f"{SETTLED_WAIT:g} times as many."
        )
    text = "The model has not settled yet."
    if when_settled:
        text += " The project stops when it does."
    if (gain := status.expected_gain.get("recent")) is not None:
        text += (
            f" The estimated gain from the last fifth of the labels is {100 * gain:.2f} points of "
            f"score, and must be at most {100 * SETTLED_CHANGE:g}."
        )
    if status.steadiness is not None:
        kappa = kappa_shown(status.steadiness)
        text += f" Kappa between rounds is {kappa}, and must be at least {STEADY_KAPPA}."
    return text
