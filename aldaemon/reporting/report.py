"""The report: one self-contained HTML page, for whoever decides whether labelling continues."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.ledger.statistics import PoolCounts, Work
from aldaemon.ledger.voting import decode_label
from aldaemon.reporting import charts, wording
from aldaemon.reporting.agreement import Agreement, agreement
from aldaemon.reporting.status import CurvePoint, NoteSource, Status, status_of
from aldaemon.reporting.terminal import printable

# For the page and the HTTP header. Users' text is escaped, and this is a second line of defence.
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_MOST_SHARED_ITEMS = 5000
_LAST_ROUNDS = 6


class Counts(Struct):
    classes: dict[str, int]
    empty: int
    annotators: list[Work]
    agreement: Agreement | None
    agreement_is_sampled: bool
    pool: PoolCounts


class Step(NamedTuple):
    point: CurvePoint
    change: float | None  # of confidence, as a share of the point before


def report_html(project: Project, more_notes: NoteSource) -> str:
    with Ledger(project.ledger) as ledger:
        status = status_of(project, ledger, more_notes)
        counts = _count(ledger, status)
    return _template().render(
        status=status,
        counts=counts,
        task=status.recipe.get("task"),
        confidence=charts.confidence_chart(status),
        stability=charts.stability_chart(status),
        contradiction=charts.contradiction_chart(status),
        last_rounds=_last_rounds(status.history),
        written=datetime.now(UTC),
    )


def _count(ledger: Ledger, status: Status) -> Counts:
    statistics = ledger.statistics
    classes = statistics.label_counts()
    for name in status.recipe.get("labels") or ():
        classes.setdefault(name, 0)
    annotators = statistics.work_by_annotator()
    shared = statistics.shared_items(_MOST_SHARED_ITEMS) if len(annotators) > 1 else []
    answers = (
        {who: decode_label(label) for who, label in current.labels.items()}
        for current in ledger.labels.current(shared).values()
    )
    return Counts(
        classes,
        statistics.empty_labels(),
        annotators,
        agreement(answers),
        len(shared) == _MOST_SHARED_ITEMS,
        statistics.pool_counts(),
    )


def _last_rounds(history: list[CurvePoint]) -> list[Step]:
    steps = [Step(point, None) for point in history[:1]]
    for before, point in pairwise(history[-_LAST_ROUNDS - 1 :]):
        comparable = before.confidence and not point.restart
        steps.append(Step(point, point.confidence / before.confidence - 1 if comparable else None))
    return steps[-_LAST_ROUNDS:]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("aldaemon.reporting", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": wording.percent,
        "counted": wording.counted,
        "kappa": wording.kappa_shown,
        "printable": printable,
    }
    environment.globals |= {
        "policy": CONTENT_POLICY,
        "version": version("aldaemon"),
        "stop_conditions": wording.stop_conditions,
    }
    return environment.get_template("report.html.jinja")
