"""Draws the confidence curve on a terminal."""

from itertools import pairwise

import click

from aldaemon.reporting.status import CurvePoint, Status
from aldaemon.reporting.terminal import NAME_WIDTH
from aldaemon.reporting.wording import counted

_ROWS = 7
# Each Braille cell is a grid of two dots by four.
_DOT_BITS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
_MARKS = {"restart": ("┊", None), "fall": ("▼", "yellow"), "peak": ("▲", "green")}


def curve_lines(status: Status, width: int) -> list[str]:
    points = status.history
    if len(points) < 2:
        return []
    columns = min(width - NAME_WIDTH - 1, max(6 * len(points), 30))
    low = min(point.confidence for point in points)
    high = max(point.confidence for point in points)
    xs = [round(n * (2 * columns - 1) / (len(points) - 1)) for n in range(len(points))]
    scale = (4 * _ROWS - 1) / (high - low) if high > low else 0
    ys = [round((high - point.confidence) * scale) for point in points]
    lines = []
    for number, cells in enumerate(_draw(points, xs, ys, columns)):
        value = {0: high, _ROWS - 1: low}.get(number)
        axis = "│" if value is None else f"{value:.4f} ┤"
        drawn = "".join(chr(0x2800 + bits) if bits else " " for bits in cells)
        lines.append(axis.rjust(NAME_WIDTH) + click.style(drawn.rstrip(), fg="cyan"))
    return [*lines, *_axis(status, xs, columns)]


def _draw(points: list[CurvePoint], xs: list[int], ys: list[int], columns: int) -> list[list[int]]:
    dots = set(zip(xs, ys, strict=True))
    for point, ((x0, y0), (x1, y1)) in zip(
        points[1:], pairwise(zip(xs, ys, strict=True)), strict=True
    ):
        steps = 0 if point.restart else max(x1 - x0, abs(y1 - y0))
        dots.update(
            (round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps))
            for step in range(1, steps)
        )
    grid = [[0] * columns for _ in range(_ROWS)]
    for x, y in dots:
        grid[y // 4][x // 2] |= _DOT_BITS[x % 2][y % 4]
    return grid


def _axis(status: Status, xs: list[int], columns: int) -> list[str]:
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
