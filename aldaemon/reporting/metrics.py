"""A project's status as Prometheus metrics."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any, get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric

from aldaemon.reporting.status import State, Status, Wait

Number = float | None
# A metric's name, its help text, and either a value or a label's name with a value for each key.
Figure = tuple[str, str, Number | tuple[str, Mapping[str, Number]]]

_VERSION = version("aldaemon")


def exposition(project: str, task: str, figures: list[Figure]) -> bytes:
    info = Metric("aldaemon_info", "aldaemon's version and the project's task", "gauge")
    info.add_sample(info.name, {"project": project, "version": _VERSION, "task": task}, 1)
    metrics = [info, *(_metric(project, *figure) for figure in figures)]

    class Snapshot:
        def collect(self) -> list[Metric]:
            return [*metrics, *ProcessCollector(registry=None).collect()]

    return generate_latest(Snapshot())


def _metric(
    project: str, name: str, meaning: str, value: Number | tuple[str, Mapping[str, Number]]
) -> Metric:
    name = f"aldaemon_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(name.removesuffix("_total"), meaning, kind)
    series = (
        [({value[0]: key}, number) for key, number in value[1].items()]
        if isinstance(value, tuple)
        else [({}, value)]
    )
    for labels, number in series:
        if number is not None:
            metric.add_sample(name, {"project": project, **labels}, float(number))
    return metric


def status_figures(status: Status) -> Iterator[Figure]:
    states = {state: state == status.state for state in get_args(State)}
    waits = {what: what == status.waiting_for for what in get_args(Wait)}
    stopped = {status.stop["reason"]: 1} if status.stop else {}
    budget = status.recipe.get("stopping", {}).get("budget")
    answered, sent = status.last_annotation_at, status.oldest_outstanding_at
    yield "state", "The project's state", ("state", states)
    yield "waiting_for", "What the project is waiting for", ("what", waits)
    yield "stopped", "Why the project has stopped", ("reason", stopped)
    yield "settled", "Whether the predictions have settled", bool(status.settled)
    yield "rounds_total", "Rounds completed", status.round
    yield "annotations_total", "Annotations stored", status.annotations
    yield "labelled_items", "Items that have a label", status.labelled
    yield "outstanding_items", "Items sent and not yet answered", status.outstanding
    yield "skipped_items", "Items that annotators skipped", status.skipped
    yield "pool_items", "Distinct items that may be sent", status.pool
    yield "budget_items", "The limit on labelled items", budget
    yield "rejected_records", "Rejected records that have not been corrected", status.rejected
    yield "undelivered_events", "Events not yet on the outbound stream", status.undelivered_events
    yield "last_annotation_timestamp_seconds", "When the latest annotation arrived", answered
    yield "oldest_outstanding_timestamp_seconds", "When the oldest unanswered item was sent", sent
    yield "falls", "Rounds in a row in which confidence has fallen", status.falls
    yield "kappa", "Agreement with an earlier model's predictions", ("reference", status.kappa)
    last, audit = status.history[-1] if status.history else None, status.audit
    confidence, contradiction = (last.confidence, last.contradiction) if last else (None, None)
    scores = {"estimate": audit.score, "low": audit.low, "high": audit.high} if audit else {}
    yield "confidence", "The model's mean confidence, which is not its accuracy", confidence
    yield "contradiction", "How strongly the latest labels contradicted the model", contradiction
    yield "audit_score", "The score on the audit sample, with its 95% interval", ("value", scores)
    if daemon := status.daemon:
        done = daemon.featurised[0] / max(daemon.featurised[1], 1) if daemon.featurised else None
        tool: dict[str, Any] = daemon.connector or {}
        contact = tool.get("last_contact")
        yield "workers", "Workers that are running", len(daemon.workers)
        yield "featurised_ratio", "Share of the items that have features", done
        yield "tool_last_contact_timestamp_seconds", "When the tool was last read", contact
        yield "tool_unsent_items", "Items waiting to be sent to the tool", tool.get("unsent")
