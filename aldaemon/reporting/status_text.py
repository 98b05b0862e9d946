"""`status` for people: what matters most comes first."""

from collections.abc import Iterator

import click

from aldaemon.reporting.status import Status
from aldaemon.reporting.terminal import printable, row, screen_width
from aldaemon.reporting.text_curve import curve_lines
from aldaemon.reporting.wording import (
    ago,
    audit_sentence,
    counted,
    featurising_sentence,
    stop_conditions,
    wait_sentence,
)

_REJECTIONS_SHOWN = 3
_LONGEST_CAUSE = 400
_STATES = {
    "new": "has not run yet",
    "seeding": "is seeding: too few kinds of label to train on yet",
    "learning": "is learning",
    "stopped": "has stopped",
}


def status_text(status: Status) -> str:
    sections = [
        list(section(status)) for section in (_standing, _rejections, _stopping, _connections)
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _standing(status: Status) -> Iterator[str]:
    number = f" (round {status.round:,})" if status.round else ""
    yield click.style(f"{printable(status.project)} {_STATES[status.state]}{number}", bold=True)
    if status.stop:
        yield row("Stop", status.stop["message"], "green")
    else:
        expected = status.waiting_for in ("answers", "training", "features", "import")
        yield row("Waiting for", wait_sentence(status), None if expected else "yellow")
    if status.waiting_for != "features" and (progress := featurising_sentence(status)):
        yield row("Working on", progress)
    for part, cause in status.problems.items():
        yield row("Problem", f"{part}: {_cut(cause)}", "red")
    if status.state != "new":
        counts = {"outstanding": status.outstanding, "skipped": status.skipped}
        parts = [f"{status.labelled:,} labelled", *(f"{n:,} {k}" for k, n in counts.items() if n)]
        latest = status.last_annotation_at
        answered = f"; last answer {ago(latest)}" if latest else ""
        aside = f" and {status.confidence_set:,} set aside" if status.confidence_set else ""
        yield row("Items", f"{', '.join(parts)}; {status.pool:,} in the pool{aside}{answered}")
    if status.why_model_behind:
        yield row("Behind", status.why_model_behind, "yellow")
    if status.audit:
        yield row("Audit", audit_sentence(status.audit))
    for note in status.notes:
        yield row("Note", note, "yellow")


def _rejections(status: Status) -> Iterator[str]:
    if not status.rejected:
        return
    count = counted(status.rejected, "record")
    yield row("Rejected", f"{count}; list them with `aldaemon status --rejected`", "yellow")
    for rejected in status.rejections[:_REJECTIONS_SHOWN]:
        line = f", line {rejected['line']}" if rejected["line"] else ""
        yield row("", f"{_cut(rejected['source'])}{line}: {_cut(rejected['cause'])}")


def _stopping(status: Status) -> Iterator[str]:
    if status.history:
        peak = next((point for point in status.history if point.round == status.peak_round), None)
        top = f"; peak {peak.confidence:.4f} in round {peak.round:,}" if peak else ""
        yield row("Confidence", f"{status.history[-1].confidence:.4f}{top}")
        yield from curve_lines(status, min(screen_width() or 80, 100))
    if status.stop:
        return
    for name, progress in stop_conditions(status).items():
        yield row(name, progress)
    if status.curve_restarted:
        yield row("Restarted", f"the count of falls was cleared: {status.curve_restarted}")


def _connections(status: Status) -> Iterator[str]:
    daemon = status.daemon
    if daemon is None:
        yield row("Daemon", "not running")
    elif not daemon.pid:
        yield row("Daemon", "starting")
    else:
        yield row("Daemon", f"process {daemon.pid}, with {counted(len(daemon.workers), 'worker')}")
        yield row("Redis", daemon.redis_url)
    if daemon and (tool := daemon.connector):
        contact = tool["last_contact"]
        heard = f"last read {ago(contact)}" if isinstance(contact, float) else "not reached yet"
        yield row("Tool", f"{tool['waiting']} waiting there, {tool['unsent']} to send; {heard}")
    yield row("Inbound", f"{status.streams['annotations']}, or files in labelled/")
    yield row("Outbound", f"{status.streams['events']}, and files in batches/")
    if status.stop and status.stop.get("model"):
        yield row("Model", status.stop["model"])


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:_LONGEST_CAUSE]}…"
