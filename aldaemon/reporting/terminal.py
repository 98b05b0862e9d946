"""Lines for a terminal, without the time that importing rich would add to `status`."""

import os
import shutil
import sys
import textwrap

import click

NAME_WIDTH = 13
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian, Indic scripts and emoji


def printable(text: str) -> str:
    """Replace control characters, including those that change the writing direction."""
    return "".join(one if one.isprintable() or one in _JOINERS else " " for one in text)


def screen_width() -> int | None:
    """Return None for a pipe, where whole lines are better for `grep`."""
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else None


def row(name: str, text: str, colour: str | None = None) -> str:
    """A heading with text beside it, wrapped to the width of the screen."""
    width, lines = screen_width(), [printable(text)]
    if width:
        # A path or an address stays in one piece, to be copied.
        lines = textwrap.wrap(
            lines[0], width - NAME_WIDTH, break_long_words=False, break_on_hyphens=False
        )
    heading = click.style(printable(name).ljust(NAME_WIDTH), fg=colour, bold=True)
    return heading + f"\n{' ' * NAME_WIDTH}".join(lines)


def show(text: str) -> None:
    """Print UTF-8 whatever the locale, with colours only on a terminal that wants them."""
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    coloured = wanted and sys.stdout.isatty()
    click.echo((text if coloured else click.unstyle(text)).encode(errors="replace"))
