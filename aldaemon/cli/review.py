"""`review`, which lists the labels that deserve a second look."""

import click
from msgspec import Struct

from aldaemon.cli.common import echo_json, project_argument
from aldaemon.cli.requests import when_carried_out
from aldaemon.config.project import Project
from aldaemon.records import Label
from aldaemon.service.commands import requests


class Doubtful(Struct):
    """The field names ensure that the list can never be read back as annotations."""

    id: str
    text: str
    present_label: Label
    annotators: dict[str, Label] = {}  # if they disagree
    suggestion: Label | None = None  # if a model trained without this label disputes it
    doubt: float | None = None


@click.command()
@project_argument
@click.option(
    "--limit", type=click.IntRange(1), default=50, show_default=True, help="List at most this many."
)
@click.option("--send", is_flag=True, help="Send the listed items out again, as a batch.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each item.")
def review(project: Project, limit: int, send: bool, as_json: bool) -> None:
    """List the labels that may be wrong.

    Labels that annotators disagree on come first, followed by those that the model disputes most
    strongly. No label changes until someone answers the item again.
    """
    found = _doubtful_labels(project, limit)
    if as_json:
        for one in found:
            echo_json(one)
    elif found:
        _print_table(found)
    else:
        click.echo("There are no labels to review.")
    if send and found:
        requests.leave(project, requests.Review([one.id for one in found]))
        click.echo(
            f"The daemon will send {len(found):,} items out again {when_carried_out(project)}.",
            err=True,
        )


def _doubtful_labels(project: Project, limit: int) -> list[Doubtful]:
    """Disagreements come first, but leave up to half of the list for the model's doubts."""
    from aldaemon.learning.quality.review import doubts
    from aldaemon.ledger import Ledger
    from aldaemon.predictor import load_quietly

    with Ledger(project.ledger) as ledger:
        labelled = list(ledger.labels.resolved())
        disputes = {item.id: answers for item, answers in ledger.labels.disputed()}
    found = {
        item.id: Doubtful(item.id, item.display_text, label, disputes.get(item.id, {}))
        for item, label in labelled
    }
    doubted = []
    if project.model("last").exists():
        model = load_quietly(project.root)
        block = model.featurise([item for item, _ in labelled])
        for doubt in doubts(model.recipe, block, [label for _, label in labelled]):
            one = found[labelled[doubt.index][0].id]
            one.suggestion, one.doubt = doubt.suggestion, doubt.doubt
            doubted.append(one)
    disagreed = sorted((found[item_id] for item_id in disputes), key=lambda one: -(one.doubt or 0))
    undisputed = [one for one in doubted if not one.annotators]
    room = max(limit - len(undisputed), (limit + 1) // 2)
    return (disagreed[:room] + undisputed)[:limit]


def _print_table(found: list[Doubtful]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from aldaemon.reporting.terminal import printable

    headings = ("id", "text", "label", "why it is listed")
    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False
    )
    for one in found:
        reasons = [
            f"{who or 'unnamed'}: {_in_words(answer)}" for who, answer in one.annotators.items()
        ]
        if one.suggestion is not None:
            reasons.append(
                f"the model suggests {_in_words(one.suggestion)} (doubt {one.doubt:.2f})"
            )
        cells = (one.id, one.text[:200], _in_words(one.present_label), "; ".join(reasons))
        table.add_row(*(Text(printable(cell)) for cell in cells))
    Console().print(table)


def _in_words(label: Label) -> str:
    if isinstance(label, str):
        return label
    parts = (p if isinstance(p, str) else f"{p.label} {p.start}-{p.end}" for p in label)
    return ", ".join(parts) or "none"
