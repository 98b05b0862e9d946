"""A project's state at one moment, read from the ledger whether or not the daemon runs."""

import time
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.curve import (
    Point,
    count_falls,
    current_era,
    since_retuning,
    steadiness,
)
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import ProjectState
from aldaemon.reporting.model_lag import why_behind
from aldaemon.reporting.notes import notes
from aldaemon.system.runtime_status import RuntimeStatus, read_runtime_status
from aldaemon.transport.keys import Keys

State: TypeAlias = Literal["new", "seeding", "learning", "stopped"]
Wait: TypeAlias = Literal[
    "start", "redis", "repair", "import", "workers", "training", "tool", "answers", "features"
]

STALLED_SECONDS = 60
_REJECTIONS_SHOWN = 10
_RETUNED = "cross-validation chose new parameters"


class CurvePoint(Struct):
    round: int
    labelled: int
    confidence: float
    era: int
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
    # The last point against its reference models, unless they have been cleared since.
    kappa: dict[str, float | None] = {}
    expected_gain: dict[str, float] = {}
    steadiness: float | None = None
    peak_round: int | None = None
    # Why the count of falls was last cleared.
    curve_restarted: str | None = None
    history: list[CurvePoint] = []
    settled: dict[str, Any] | None = None
    stop: dict[str, Any] | None = None
    audit: Estimate | None = None
    model_behind: bool = False
    why_model_behind: str | None = None
    rejections: list[dict[str, Any]] = []  # the newest few
    notes: list[str] = []
    recipe: dict[str, Any] = {}
    daemon: RuntimeStatus | None = None  # None: not running


def read_status(project: Project) -> Status:
    if project.ledger.exists():
        with Ledger(project.ledger) as ledger:
            if ledger.facts.name:
                return status_of(project, ledger)
    return _with_daemon(Status(project=_configured_name(project)), project)


def status_of(project: Project, ledger: Ledger) -> Status:
    loop, points = ledger.progress.state(), ledger.progress.points()
    history = _curve(points, loop)
    status = Status(
        project=ledger.facts.name or "",
        state="stopped" if loop.stop else "seeding" if loop.seeding else "learning",
        round=loop.round,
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
        falls=loop.falls,
        peak_round=loop.peak_round,
        history=history,
        settled=loop.settled,
        stop=loop.stop,
        audit=loop.audit,
        rejections=[one._asdict() for one in ledger.rejections.newest(_REJECTIONS_SHOWN)],
        recipe=ledger.facts.recipe or {},
    )
    if history and history[-1].era == loop.era:
        status.kappa, status.expected_gain = points[-1].evidence.kappa, points[-1].evidence.change
        status.steadiness = steadiness(since_retuning(current_era(points)))
        status.curve_restarted = next((p.restart for p in reversed(history) if p.restart), None)
    elif history:
        status.curve_restarted = loop.era_cause
    status.why_model_behind = why_behind(project, ledger)
    status.model_behind = status.why_model_behind is not None
    status.notes = list(notes(project, ledger, loop, status.confidence_set))
    return _with_daemon(status, project)


def _curve(points: Sequence[Point], loop: ProjectState) -> list[CurvePoint]:
    curve = []
    for number, point in enumerate(points):
        pair, evidence = points[max(number - 1, 0) : number + 1], point.evidence
        shown = CurvePoint(
            point.round,
            point.labelled,
            point.confidence,
            point.era,
            evidence.kappa,
            evidence.contradiction,
        )
        if pair[0].era != point.era:
            shown.restart = loop.era_causes.get(point.era, "the cause was not recorded")
        elif len(since_retuning(pair)) < len(pair):
            shown.restart = _RETUNED
        else:
            shown.fell = bool(count_falls(pair))
        curve.append(shown)
    return curve


def _with_daemon(status: Status, project: Project) -> Status:
    keys = Keys(status.project)
    status.streams = {"annotations": keys.annotations, "events": keys.events}
    status.daemon = live = read_runtime_status(project)
    if live:
        status.redis_url, status.problems = live.redis_url or None, dict(live.problems)
        with suppress(FileNotFoundError):
            if (silence := time.time() - project.live.stat().st_mtime) > STALLED_SECONDS:
                status.problems["daemon"] = (
                    f"it has not reported for {silence:,.0f} s, so it is stalled or cannot write "
                    "to state/; see its log"
                )
    status.waiting_for = waiting_for(status)
    return status


def waiting_for(status: Status) -> Wait | None:
    """The one thing that most holds the project up. None once it has stopped."""
    live, problems = status.daemon, status.problems
    if status.stop:
        return None
    if live is None:
        return "start"
    has_work = live.activity in ("training", "featurising")
    tool = live.connector
    candidates: dict[Wait, object] = {
        "redis": any("redis" in part for part in problems),
        "tool": tool and (tool["problem"] or not tool["ready"]) and live.activity != "importing",
        "repair": problems,
        "import": live.activity == "importing",
        "start": live.activity == "starting",
        "workers": has_work and not live.workers,
        "features": live.activity == "featurising",
        "training": has_work or not status.outstanding,
    }
    return next((what for what, holds in candidates.items() if holds), "answers")


def _configured_name(project: Project) -> str:
    try:
        return str(tomllib.loads(project.config.read_text(encoding="utf-8-sig"))["name"])
    except (ValueError, KeyError):
        return project.root.name
