"""The layout of the report's charts.

Positions are percentages of the plot, so a chart fits any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aldaemon.learning.stopping.curve import GUARD_KAPPA
from aldaemon.reporting.status import CurvePoint, Status

# With more points than this, a mark on each point would hide the line.
_MOST_MARKED_POINTS = 150
_TICKS = 5

Series = Callable[[CurvePoint], float | None]


class Tick(NamedTuple):
    at: float
    text: str


class Mark(NamedTuple):
    kind: str
    x: float
    y: float
    text: str = ""


class Scale:
    def __init__(self, low: float, high: float, *, downward: bool = False) -> None:
        margin = 0 if high > low else abs(low) / 20 or 1
        self.low, self.high, self._downward = low - margin, high + margin, downward

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * (1 - share if self._downward else share), 2)

    def ticks(self, most: int, least_step: float = 0) -> list[Tick]:
        rough = max((self.high - self.low) / most, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= 0.8 * rough)
        digits = max(-math.floor(math.log10(step) + 1e-9), 0)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [Tick(self(n * step), f"{n * step:,.{digits}f}") for n in multiples]


@dataclass
class Chart:
    x: Scale
    y: Scale
    lines: dict[str, str] = field(default_factory=dict)  # SVG paths, by style
    marks: list[Mark] = field(default_factory=list)
    levels: list[Tick] = field(default_factory=list)
    restarts: list[float] = field(default_factory=list)
    stop: float | None = None

    @property
    def x_ticks(self) -> list[Tick]:
        # Long numbers need more room on a phone.
        return self.x.ticks(_TICKS if self.x.high < 10_000 else 3, least_step=1)

    @property
    def y_ticks(self) -> list[Tick]:
        return self.y.ticks(_TICKS)

    def trace(self, style: str, points: Sequence[CurvePoint], series: Series) -> None:
        """The line breaks where a value is missing or cannot be compared with the last."""
        steps, joined = [], False
        for point in points:
            if (value := series(point)) is not None:
                place = f"{self.x(point.labelled)},{self.y(value)}"
                # A line of no length still shows, so a point on its own is not lost.
                steps.append(f"L{place}" if joined and not point.restart else f"M{place}h0")
            joined = value is not None
        self.lines[style] = "".join(steps)


def confidence_chart(status: Status) -> Chart | None:
    points = status.history
    if not points:
        return None
    values = [point.confidence for point in points]
    room = max(values) - min(values)
    chart = _chart(status, min(values) - 0.06 * room, max(values) + 0.18 * room)
    chart.trace("main", points, lambda point: point.confidence)
    few = len(points) <= _MOST_MARKED_POINTS
    for number, point in enumerate(points):
        place = chart.x(point.labelled), chart.y(point.confidence)
        if point.round == status.peak_round:
            chart.marks.append(Mark("peak", *place, f"peak {point.confidence:.4g}"))
        elif number >= len(points) - status.falls:
            chart.marks.append(Mark("fall", *place))
        elif few:
            chart.marks.append(Mark("earlier-fall" if point.fell else "point", *place))
    chart.marks.sort(key=lambda mark: mark.kind == "peak")  # drawn last, on top
    return chart


def stability_chart(status: Status) -> Chart | None:
    lines: dict[str, Series] = {
        "second": lambda point: point.kappa.get("half"),
        "main": lambda point: point.kappa.get("recent"),
    }
    values = [series(point) for series in lines.values() for point in status.history]
    if not (known := [value for value in values if value is not None]):
        return None
    chart = _chart(status, min(*known, GUARD_KAPPA) - 0.04, 1)
    for style, series in lines.items():
        chart.trace(style, status.history, series)
    if status.recipe["stopping"]["guard"]:
        chart.levels = [Tick(chart.y(GUARD_KAPPA), "needed for a stop")]
    return chart


def contradiction_chart(status: Status) -> Chart | None:
    values = [point.contradiction for point in status.history if point.contradiction is not None]
    if not values:
        return None
    chart = _chart(status, 0, 1.05 * max(values) or 1)
    chart.trace("main", status.history, lambda point: point.contradiction)
    return chart


def _chart(status: Status, low: float, high: float) -> Chart:
    points = status.history
    labelled = [point.labelled for point in points]
    room = 0.03 * (max(labelled) - min(labelled)) or 1
    x = Scale(max(min(labelled) - room, 0), max(labelled) + room)
    chart = Chart(x, Scale(low, high, downward=True))
    chart.restarts = sorted({x(point.labelled) for point in points if point.restart})
    if status.stop:
        chart.stop = x(points[-1].labelled)
    return chart
