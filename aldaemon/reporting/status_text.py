"""The text that `status` prints, with the most important facts first."""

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
    "seeding": "is seeding: it needs answers that differ before it can train a model",
    "learning": "is learning",
    "stopped": "has stopped",
}


def status_text(status: Status) -> str:
    sections = [
        list(section(status)) for section in (_progress, _rejections, _stopping, _connections)
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _progress(status: Status) -> Iterator[str]:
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
        counts = {"awaiting an answer": status.outstanding, "skipped": status.skipped}
        parts = [f"{status.labelled:,} labelled", *(f"{n:,} {k}" for k, n in counts.items() if n)]
        latest = status.last_annotation_at
        answered = f"; the last answer came {ago(latest)}" if latest else ""
        yield row("Items", ", ".join(parts) + answered)
        aside = f", and {status.confidence_set:,} more in the confidence set"
        yield row("Pool", counted(status.pool, "item") + (aside if status.confidence_set else ""))
    if status.why_model_behind:
        yield row("Model", status.why_model_behind, "yellow")
    if status.audit:
        yield row("Score", audit_sentence(status.audit))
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
        top = f"; its peak was {peak.confidence:.4f} in round {peak.round:,}" if peak else ""
        yield row("Confidence", f"{status.history[-1].confidence:.4f}{top}")
        yield row("", "This is how certain the model is, not how accurate it is.")
        yield from curve_lines(status, min(screen_width() or 80, 100))
    if status.stop:
        return
    for name, progress in stop_conditions(status).items():
        yield row(name, progress)


def _connections(status: Status) -> Iterator[str]:
    daemon = status.daemon
    if daemon is None:
        yield row("Daemon", "not running")
    elif not daemon.pid:
        yield row("Daemon", "starting")
    else:
        yield row(
            "Daemon",
            f"running as process {daemon.pid}, with {counted(len(daemon.workers), 'worker')}",
        )
        yield row("Redis", daemon.redis_url)
    if daemon and (tool := daemon.connector):
        contact = tool["last_contact"]
        heard = f"last read {ago(contact)}" if isinstance(contact, float) else "not reached yet"
        items = f"{tool['waiting']} waiting there and {tool['unsent']} still to send"
        yield row("Tool", f"{items}; {heard}")
    yield row("Answers in", f"labelled/, or the stream {status.streams['annotations']}")
    yield row("Batches out", f"batches/, and the stream {status.streams['events']}")
    if status.stop and status.stop.get("model"):
        yield row("Model file", status.stop["model"])


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:_LONGEST_CAUSE]}…"
