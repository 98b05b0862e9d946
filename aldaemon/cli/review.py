"""`review`."""

from typing import TYPE_CHECKING

import click

from aldaemon.cli.common import echo_json, project_argument
from aldaemon.cli.requests import when_taken_up
from aldaemon.config.project import Project
from aldaemon.records import Label
from aldaemon.service.commands import requests

if TYPE_CHECKING:
    from aldaemon.reporting.doubts import Doubtful


@click.command()
@project_argument
@click.option(
    "--limit", type=click.IntRange(1), default=50, show_default=True, help="The most to list."
)
@click.option("--send", is_flag=True, help="Send the listed items out again, as a batch.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def review(project: Project, limit: int, send: bool, as_json: bool) -> None:
    """List the labels that annotators disagree on, then those that the model most doubts."""
    from aldaemon.reporting.doubts import doubtful_labels

    found = doubtful_labels(project, limit)
    if as_json:
        for one in found:
            echo_json(one)
    elif found:
        _print_table(found)
    else:
        click.echo("No label is in doubt.")
    if send and found:
        requests.leave(project, requests.Review([one.id for one in found]))
        click.echo(
            f"The daemon sends {len(found):,} items out again {when_taken_up(project)}.", err=True
        )


def _print_table(found: list["Doubtful"]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from aldaemon.reporting.terminal import printable

    table = Table("id", "text", "label", "why it is listed", box=None, pad_edge=False)
    for one in found:
        reasons = [f"{who or 'unnamed'}: {_in_words(said)}" for who, said in one.annotators.items()]
        if one.suggestion is not None:
            reasons.append(f"the model says {_in_words(one.suggestion)} (doubt {one.doubt:.2f})")
        cells = (one.id, one.text[:200], _in_words(one.present_label), "; ".join(reasons))
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console().print(table)


def _in_words(label: Label) -> str:
    if isinstance(label, str):
        return label
    parts = (p if isinstance(p, str) else f"{p.label} {p.start}-{p.end}" for p in label)
    return ", ".join(parts) or "none"
