"""Showing users' text on a terminal as text, and curves as characters."""

from collections.abc import Sequence

from rich.text import Text

from aldaemon.reporting.styling import printable

_BARS = "▁▂▃▄▅▆▇█"


def plain(text: str, style: str = "") -> Text:
    """No markup is read, and no control character reaches the terminal."""
    return Text(printable(text), style)


def sparkline(values: Sequence[float], width: int) -> str:
    if len(values) > width:
        values = [values[(len(values) - 1) * step // (width - 1)] for step in range(width)]
    low, high = min(values, default=0), max(values, default=0)
    scale = (len(_BARS) - 1) / (high - low) if high > low else 0
    return "".join(_BARS[round((value - low) * scale)] for value in values)
