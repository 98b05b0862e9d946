"""A project's state at one moment, read from the ledger whether or not the daemon runs."""

import time
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from msgspec import Struct, field, to_builtins

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.project import Project
from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.curve import (
    Point,
    count_falls,
    current_segment,
    since_retuning,
    steadiness,
)
from aldaemon.ledger import Ledger, ledger_if_any
from aldaemon.ledger.progress import MANY_LABELS, RAN_OUT, ProjectState
from aldaemon.reporting.model_lag import why_behind
from aldaemon.system.runtime_status import RuntimeStatus, read_runtime_status
from aldaemon.transport.keys import Keys

State: TypeAlias = Literal["new", "seeding", "learning", "stopped"]
Wait: TypeAlias = Literal[
    "start", "redis", "repair", "import", "workers", "training", "tool", "answers", "features"
]
# Gives further notes, which need more than the ledger.
NoteSource: TypeAlias = Callable[[Project, Ledger], Iterable[str]]

NO_STOPPING_RULE = "Only the budget or the end of the pool can stop this project."
STALLED_SECONDS = 60
_REJECTIONS_SHOWN = 10
_RETUNED = "cross-validation chose new parameters"


class CurvePoint(Struct):
    round: int
    labelled: int
    confidence: float
    segment: int = field(name="era")
    kappa: dict[str, float | None]
    contradiction: float | None
    fell: bool = False
    restart: str | None = None  # why this point cannot be compared with the one before


class Status(Struct, kw_only=True):
    project: str
    state: State = "new"
    waiting_for: Wait | None = "start"
    problems: dict[str, str] = {}
    redis_url: str | None = None  # without secrets, and only while the daemon runs
    streams: dict[str, str] = {}
    round: int = 0
    labelled: int = 0
    outstanding: int = 0
    skipped: int = 0
    rejected: int = 0
    annotations: int = 0
    undelivered_events: int = 0
    pool: int = 0
    confidence_set: int = 0
    # Seconds since the epoch.
    last_annotation_at: float | None = None
    oldest_outstanding_at: float | None = None
    falls: int = 0
    # The latest model's agreement with earlier ones, unless the curve has restarted since.
    kappa: dict[str, float | None] = {}
    expected_gain: dict[str, float] = {}
    steadiness: float | None = None
    peak_round: int | None = None
    # Why the confidence curve last restarted.
    curve_restarted: str | None = None
    history: list[CurvePoint] = []
    settled: dict[str, Any] | None = None
    stop: dict[str, Any] | None = None
    audit: Estimate | None = None
    fine_tuning: dict[str, Any] | None = None  # the last attempt
    model_behind: bool = False
    why_model_behind: str | None = None
    rejections: list[dict[str, Any]] = []  # the newest few
    notes: list[str] = []
    recipe: dict[str, Any] = {}
    daemon: RuntimeStatus | None = None  # None: not running


def read_status(project: Project, more_notes: NoteSource | None = None) -> Status:
    with ledger_if_any(project.ledger) as ledger:
        if ledger and ledger.facts.name:
            return status_of(project, ledger, more_notes)
    return _with_daemon(Status(project=_configured_name(project)), project)


def status_of(project: Project, ledger: Ledger, more_notes: NoteSource | None) -> Status:
    state, points = ledger.progress.state(), ledger.progress.points()
    history = _curve(points, state)
    status = Status(
        project=ledger.facts.name or "",
        state="stopped" if state.stop else "seeding" if state.seeding else "learning",
        round=state.round,
        labelled=ledger.labels.count(),
        outstanding=ledger.outstanding.count(),
        skipped=ledger.labels.skipped_count(),
        rejected=ledger.rejections.count(),
        annotations=ledger.labels.last_seq(),
        undelivered_events=max(ledger.events.last_seq() - ledger.events.delivered("stream"), 0),
        pool=ledger.items.pool_size(),
        confidence_set=len(ledger.items.reserved("confidence")),
        last_annotation_at=ledger.facts.last_arrival,
        oldest_outstanding_at=ledger.outstanding.oldest_sent(),
        falls=state.falls,
        peak_round=state.peak_round,
        history=history,
        settled=state.settled,
        stop=state.stop,
        audit=state.audit,
        rejections=[one._asdict() for one in ledger.rejections.newest(_REJECTIONS_SHOWN)],
        recipe=ledger.facts.recipe or {},
    )
    if history and history[-1].segment == state.segment:
        status.kappa, status.expected_gain = points[-1].evidence.kappa, points[-1].evidence.change
        status.steadiness = steadiness(since_retuning(current_segment(points)))
        status.curve_restarted = next((p.restart for p in reversed(history) if p.restart), None)
    elif history:
        status.curve_restarted = state.restart_cause
    if last := state.failed_tuning or state.tuning:
        in_use = bool(state.delivered and state.delivered.tuned)
        status.fine_tuning = {
            "labelled": last.labelled,
            "in_use": in_use,
            **to_builtins(last.outcome),
        }
    status.why_model_behind = why_behind(project, ledger)
    status.model_behind = status.why_model_behind is not None
    status.notes = [*_confidence_set_notes(status), *_stop_notes(ledger, state)]
    if more_notes:
        status.notes += more_notes(project, ledger)
    return _with_daemon(status, project)


def _confidence_set_notes(status: Status) -> Iterator[str]:
    if status.round and not status.confidence_set:
        yield (
            "There is no confidence set, because the pool is too small to set "
            f"{FEWEST_CONFIDENCE_ITEMS} items aside. {NO_STOPPING_RULE} To use the stopping rule, "
            "add items or name a file in the confidence_set setting."
        )
    elif 0 < status.confidence_set < FEWEST_CONFIDENCE_ITEMS:
        yield (
            f"The confidence set is too small to trust: it has {status.confidence_set} distinct "
            f"unlabelled items, and needs {FEWEST_CONFIDENCE_ITEMS}. {NO_STOPPING_RULE} To use the "
            "stopping rule, name a larger file in the confidence_set setting, or remove it."
        )


def _stop_notes(ledger: Ledger, state: ProjectState) -> Iterator[str]:
    if state.stop is None:
        return
    if state.stop["reason"] == "pool_exhausted":
        if left := ledger.statistics.pool_counts().set_aside_unanswered:
            yield (
                f"The confidence set is never sent out, so {left:,} of the pool's items have no "
                "label. `aldaemon predict` gives the model's predictions for them."
            )
    elif state.stop["reason"] not in RAN_OUT:
        revised = ledger.statistics.revised(state.round_seq, state.round_seq).items
        if revised and revised >= MANY_LABELS * state.stop["labelled"]:
            yield (
                f"The stop was based on labels of which {revised:,} have since been corrected or "
                "retracted. Run `aldaemon resume` to continue and have the stop decided again."
            )


def _curve(points: Sequence[Point], state: ProjectState) -> list[CurvePoint]:
    curve = []
    for number, point in enumerate(points):
        pair, evidence = points[max(number - 1, 0) : number + 1], point.evidence
        shown = CurvePoint(
            point.round,
            point.labelled,
            point.confidence,
            point.segment,
            evidence.kappa,
            evidence.contradiction,
        )
        if pair[0].segment != point.segment:
            shown.restart = state.restart_causes.get(point.segment, "the cause was not recorded")
        elif len(since_retuning(pair)) < len(pair):
            shown.restart = _RETUNED
        else:
            shown.fell = bool(count_falls(pair))
        curve.append(shown)
    return curve


def _with_daemon(status: Status, project: Project) -> Status:
    keys = Keys(status.project)
    status.streams = {"annotations": keys.annotations, "events": keys.events}
    status.daemon = daemon = read_runtime_status(project)
    if daemon:
        status.redis_url, status.problems = daemon.redis_url or None, dict(daemon.problems)
        with suppress(FileNotFoundError):
            silence = time.time() - project.runtime_status.stat().st_mtime
            if silence > STALLED_SECONDS:
                status.problems["daemon"] = (
                    f"it has not reported for {silence:,.0f} s, so it is stalled or cannot write "
                    "to state/; see its log"
                )
    status.waiting_for = waiting_for(status)
    return status


def waiting_for(status: Status) -> Wait | None:
    """The main thing that the project is waiting for, or None once it has stopped."""
    daemon, problems = status.daemon, status.problems
    if status.stop:
        return None
    if daemon is None:
        return "start"
    has_work = daemon.activity in ("training", "featurising")
    tool = daemon.connector
    candidates: dict[Wait, object] = {
        "redis": any("redis" in part for part in problems),
        "tool": tool and (tool["problem"] or not tool["ready"]) and daemon.activity != "importing",
        "repair": problems,
        "import": daemon.activity == "importing",
        "start": daemon.activity == "starting",
        "workers": has_work and not daemon.workers,
        "features": daemon.activity == "featurising",
        "training": has_work or not status.outstanding,
    }
    return next((what for what, holds in candidates.items() if holds), "answers")


def _configured_name(project: Project) -> str:
    try:
        return str(tomllib.loads(project.config.read_text(encoding="utf-8-sig"))["name"])
    except (ValueError, KeyError):
        return project.root.name
