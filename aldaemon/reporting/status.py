"""A project's state at one moment, read from the ledger whether or not the daemon runs."""

import tomllib
from typing import Any, Literal

from msgspec import Struct

from aldaemon.learning.plan import Estimate
from aldaemon.ledger import Ledger
from aldaemon.live import Live, read_live
from aldaemon.project import Project

_REJECTIONS_SHOWN = 10


class CurvePoint(Struct):
    round: int
    labelled: int
    confidence: float
    era: int
    kappa: dict[str, float | None]
    contradiction: float | None


class Status(Struct, kw_only=True):
    project: str
    state: Literal["new", "seeding", "learning", "stopped"] = "new"
    round: int = 0
    labelled: int = 0
    outstanding: int = 0
    skipped: int = 0
    rejected: int = 0
    pool: int = 0
    confidence_set: int = 0
    falls: int = 0
    peak_round: int | None = None
    # Why the count of falls was last cleared.
    curve_restarted: str | None = None
    history: list[CurvePoint] = []
    settled: dict[str, Any] | None = None
    stop: dict[str, Any] | None = None
    audit: Estimate | None = None
    rejections: list[dict[str, Any]] = []  # the newest few
    notes: list[str] = []
    recipe: dict[str, Any] = {}
    daemon: Live | None = None  # None: not running


def read_status(project: Project) -> Status:
    live = read_live(project)
    if project.ledger.exists():
        with Ledger(project.ledger) as ledger:
            if ledger.db.fact("name", str):
                return status_of(ledger, live)
    return Status(project=_configured_name(project), daemon=live)


def status_of(ledger: Ledger, live: Live | None) -> Status:
    loop = ledger.history.loop()
    status = Status(
        project=ledger.db.fact("name", str) or "",
        state="stopped" if loop.stop else "seeding" if loop.seeding else "learning",
        round=loop.round,
        labelled=ledger.labels.count(),
        outstanding=ledger.outstanding.count(),
        skipped=ledger.labels.skipped_count(),
        rejected=ledger.rejections.count(),
        pool=ledger.items.pool_size(),
        confidence_set=len(ledger.items.reserved("confidence")),
        falls=loop.falls,
        peak_round=loop.peak_round,
        curve_restarted=loop.era_cause,
        history=[
            CurvePoint(
                p.round, p.labelled, p.confidence, p.era, p.evidence.kappa, p.evidence.contradiction
            )
            for p in ledger.history.points()
        ],
        settled=loop.settled,
        stop=loop.stop,
        audit=loop.audit,
        rejections=[one._asdict() for one in ledger.rejections.newest(_REJECTIONS_SHOWN)],
        recipe=ledger.db.fact("recipe", dict[str, Any]) or {},
        daemon=live,
    )
    if loop.round and not status.confidence_set:
        status.notes.append(
            "There is no confidence set: the pool is too small to set 200 items aside. Only the "
            "budget or the end of the pool can stop this project. To stop on confidence, add items "
            "or name a confidence_set file."
        )
    return status


def _configured_name(project: Project) -> str:
    try:
        return str(tomllib.loads(project.config.read_text(encoding="utf-8-sig"))["name"])
    except (ValueError, KeyError):
        return project.root.name
