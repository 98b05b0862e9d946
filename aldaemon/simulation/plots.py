"""Plots of score, confidence and contradictory information, with the stops marked."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from aldaemon.simulation.judging import Mark, judge
from aldaemon.simulation.runs import Run, Step

_PANELS: dict[str, Callable[[Step], float | None]] = {
    "Score on the test set": lambda step: step.score,
    "Mean confidence": lambda step: step.point.confidence,
    "Contradictory information": lambda step: (
        step.point.evidence.contradiction if step.on_curve else None
    ),
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
_GREY = "#8c8c8c"


def plot(groups: Mapping[str, Sequence[Run]], path: Path) -> None:
    """Draw each named group of runs in its own colour. A group's runs usually differ in seed."""
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    draw(figure.subplots(1, len(_PANELS)), groups)
    figure.legend(handles=legend(groups), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=110)


def draw(panels: Sequence[Axes], groups: Mapping[str, Sequence[Run]]) -> None:
    first = next(iter(groups.values()))[0]
    for axes, (title, value) in zip(panels, _PANELS.items(), strict=True):
        for name, colour in _colours(groups).items():
            for run in groups[name]:
                curve = {step.point.size: y for step in run.steps if (y := value(step)) is not None}
                _draw_curve(axes, curve, colour, thin=len(groups[name]) > 1)
                if name != "random" or len(groups) == 1:  # a baseline is not meant to stop
                    _mark_stop(axes, judge(run).stop, curve, colour)
        axes.set_title(title, fontsize=10, loc="left")
        axes.set_xlabel("labelled tokens" if first.recipe.task == "spans" else "labelled items")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#ececec")
    if first.full_score is not None:
        panels[0].axhline(first.full_score, color="black", linewidth=0.8, linestyle=":")


def legend(groups: Mapping[str, Sequence[Run]]) -> list[Line2D]:
    return [
        *(Line2D([], [], color=colour, label=name) for name, colour in _colours(groups).items()),
        Line2D([], [], color="black", marker="o", linestyle="", label="stop"),
        Line2D([], [], color="black", linewidth=0.8, linestyle=":", label="whole pool"),
    ]


def _colours(groups: Mapping[str, Sequence[Run]]) -> dict[str, str]:
    return {
        name: _GREY if name == "random" else _COLOURS[number % len(_COLOURS)]
        for number, name in enumerate(groups)
    }


def _draw_curve(axes: Axes, curve: dict[int, float], colour: str, *, thin: bool) -> None:
    width, alpha = (1.0, 0.7) if thin else (1.5, 1.0)
    layer = 2 if colour == _GREY else 3
    axes.plot(list(curve), list(curve.values()), color=colour, lw=width, alpha=alpha, zorder=layer)


def _mark_stop(axes: Axes, stop: Mark | None, curve: dict[int, float], colour: str) -> None:
    if stop and stop.reason != "pool_exhausted":
        axes.axvline(stop.labelled, color=colour, linewidth=0.7, linestyle="--", alpha=0.5)
        if stop.labelled in curve:
            axes.plot(stop.labelled, curve[stop.labelled], "o", color=colour, mec="black", zorder=4)
