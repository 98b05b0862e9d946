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
    """Nearly none and nearly all are not shown as none and all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def ago(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in _UNITS:
        if seconds >= 2 * length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "just now"


def kappa_shown(kappa: float) -> str:
    """Rounded down, so that a value never seems to have reached a threshold that it has not."""
    return f"{(kappa + 1e-9) * 1000 // 1 / 1000:.3f}"


def audit_sentence(audit: Estimate) -> str:
    return (
        f"{audit.measure} {audit.score:.1%} (95% interval {audit.low:.1%} to {audit.high:.1%}), "
        f"on {counted(audit.items, 'random item')}"
    )


def wait_sentence(status: Status) -> str:
    daemon = status.daemon
    if daemon is None:
        return "the daemon: start it with `aldaemon run`"
    match status.waiting_for:
        case "redis":
            return "Redis to answer again; the daemon keeps trying"
        case "repair":
            return "the problem below to be mended"
        case "import":
            return f"the pool to be read: {counted(daemon.items_read or 0, 'item')} so far"
        case "workers":
            return "a worker: none is reporting. Start one with `aldaemon worker`"
        case "tool":
            failing = daemon.connector and daemon.connector["problem"]
            return "the annotation tool" + (" to work again" if failing else " to be read")
        case "features":
            return featurising_sentence(status) or "features"
        case "training":
            return f"round {status.round + 1:,} to be worked out"
        case "answers":
            sent = status.oldest_outstanding_at
            oldest = f", the oldest sent {ago(sent)}" if sent else ""
            return f"answers to {counted(status.outstanding, 'item')}{oldest}"
    return "the daemon to finish starting"


def featurising_sentence(status: Status) -> str | None:
    if not (status.daemon and status.daemon.featurised):
        return None
    done, count = status.daemon.featurised
    kind = status.recipe.get("features", {}).get("kind") or ""
    what = "embeddings" if "embeddings" in kind else "features"
    return f"{what}: {done:,} of {counted(count, 'item')} ({100 * done // max(count, 1)}%)"


def stop_conditions(status: Status) -> dict[str, str]:
    """How far each way to a stop has come, by the name that `status` lists it under."""
    stopping, conditions = status.recipe.get("stopping"), {}
    if not stopping:
        return {}
    rules_apply = status.confidence_set >= FEWEST_CONFIDENCE_ITEMS
    if rules_apply and "confidence" in stopping["rules"]:
        conditions["Falls"] = f"{status.falls} in a row; {stopping['falls']} call for a stop"
        if stopping["guard"]:
            conditions |= _stability_conditions(status, stopping["when_settled"])
    others = [rule for rule in stopping["rules"] if rule != "confidence"]
    if rules_apply and others:
        needed = "all rules must hold" if stopping["combine"] == "all" else "any rule can stop it"
        conditions["Rules"] = f"{', '.join(stopping['rules'])}; {needed}"
    if budget := stopping["budget"]:
        conditions["Budget"] = f"{status.labelled:,} of {counted(budget, 'label')} used"
    return conditions


def _stability_conditions(status: Status, when_settled: bool) -> dict[str, str]:
    recent = status.kappa.get("recent")
    if recent is None:
        why = (
            "a model predicts almost only one class"
            if "recent" in status.kappa
            else "there is no earlier model to compare with yet"
        )
        return {"Guard": f"holds back a stop: {why}"}
    verdict = "allows a stop" if recent >= GUARD_KAPPA else "holds back a stop"
    conditions = {
        "Guard": (
            f"{verdict}: kappa {kappa_shown(recent)} with the model at 80% of the labels "
            f"(needs {GUARD_KAPPA})"
        ),
        "Settled": _settled_sentence(status, when_settled),
    }
    if (half := status.kappa.get("half")) is not None:
        conditions["At 50%"] = f"kappa {kappa_shown(half)} with that model ({SETTLED_KAPPA} stops)"
    return conditions


def _settled_sentence(status: Status, when_settled: bool) -> str:
    if status.settled:
        return (
            f"yes, at {counted(status.settled['labelled'], 'label')}: more will change little. "
            f"If it is still so at {SETTLED_WAIT:g} times as many, the project stops"
        )
    parts = []
    if (gain := status.expected_gain.get("recent")) is not None:
        most = 100 * SETTLED_CHANGE
        parts.append(f"about {100 * gain:.2f} points gained on that model (needs {most:g} or less)")
    if status.steadiness is not None:
        parts.append(
            f"round-to-round kappa {kappa_shown(status.steadiness)} (needs {STEADY_KAPPA})"
        )
    verdict = "not yet, and it will stop the project" if when_settled else "not yet"
    return f"{verdict}: {', '.join(parts)}" if parts else verdict
