"""The text that `status` prints, with the most important facts first."""

from collections.abc import Iterator
from itertools import pairwise

import click

from aldaemon.reporting.status import CurvePoint, Status
from aldaemon.reporting.terminal import NAME_WIDTH, printable, row, screen_width
from aldaemon.reporting.wording import (
    ago,
    audit_sentence,
    counted,
    featurising_sentence,
    fine_tuning_sentence,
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


_CURVE_ROWS = 7
# Each Braille cell is a grid of two dots by four.
_DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_MARKS = {"restart": ("┊", None), "fall": ("▼", "yellow"), "peak": ("▲", "green")}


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
    if tuning := fine_tuning_sentence(status):
        yield row("Fine-tuning", tuning)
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
        yield from _curve_lines(status, min(screen_width() or 80, 100))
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


def _curve_lines(status: Status, width: int) -> list[str]:
    points = status.history
    if len(points) < 2:
        return []
    columns = min(width - NAME_WIDTH - 1, max(6 * len(points), 30))
    low = min(point.confidence for point in points)
    high = max(point.confidence for point in points)
    xs = [round(n * (2 * columns - 1) / (len(points) - 1)) for n in range(len(points))]
    scale = (4 * _CURVE_ROWS - 1) / (high - low) if high > low else 0
    ys = [round((high - point.confidence) * scale) for point in points]
    lines = []
    for number, cells in enumerate(_draw_curve(points, xs, ys, columns)):
        value = {0: high, _CURVE_ROWS - 1: low}.get(number)
        axis = "│" if value is None else f"{value:.4f} ┤"
        drawn = "".join(chr(0x2800 + bits) if bits else " " for bits in cells)
        lines.append(axis.rjust(NAME_WIDTH) + click.style(drawn.rstrip(), fg="cyan"))
    return [*lines, *_curve_axis(status, xs, columns)]


def _draw_curve(
    points: list[CurvePoint], xs: list[int], ys: list[int], columns: int
) -> list[list[int]]:
    dots = set(zip(xs, ys, strict=True))
    for point, ((x0, y0), (x1, y1)) in zip(
        points[1:], pairwise(zip(xs, ys, strict=True)), strict=True
    ):
        steps = 0 if point.restart else max(x1 - x0, abs(y1 - y0))
        dots.update(
            (round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps))
            for step in range(1, steps)
        )
    grid = [[0] * columns for _ in range(_CURVE_ROWS)]
    for x, y in dots:
        grid[y // 4][x // 2] |= _DOT_BITS[x % 2][y % 4]
    return grid


def _curve_axis(status: Status, xs: list[int], columns: int) -> list[str]:
    points, marked = status.history, {}
    for number, point in enumerate(points):
        if point.round == status.peak_round:
            marked[xs[number] // 2] = "peak"
        elif point.restart or number >= len(points) - status.falls:
            marked.setdefault(xs[number] // 2, "restart" if point.restart else "fall")
    signs = {name: click.style(sign, fg=colour) for name, (sign, colour) in _MARKS.items()}
    axis = "".join(signs[marked[n]] if n in marked else "─" for n in range(columns))
    first, last = f"{points[0].labelled:,}", counted(points[-1].labelled, "label")
    key = "  ".join(f"{signs[name]} {name}" for name in _MARKS if name in marked.values())
    indent = " " * NAME_WIDTH
    return [
        "└".rjust(NAME_WIDTH) + axis,
        indent + first + last.rjust(columns - len(first)),
        *([indent + key] if key else []),
    ]
