"""`export`."""

from pathlib import Path
from typing import Any, Literal

import click

from aldaemon.cli.common import output_option, project_argument, text_output
from aldaemon.project import Project

_FORMATS = ("jsonl", "csv", "conll")


@click.command()
@project_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(_FORMATS),
    help="By default the output file's extension, or jsonl.",
)
@output_option
def export(
    project: Project, kind: Literal["jsonl", "csv", "conll"] | None, output: Path | None
) -> None:
    """Write each item's resolved label: people's work only, never the model's."""
    from aldaemon.formats.exports import write_export
    from aldaemon.ledger import Ledger

    extension = output.suffix.lower().removeprefix(".") if output else ""
    chosen: Any = kind or (extension if extension in _FORMATS else "jsonl")
    with text_output(output) as out:
        if project.ledger.exists():
            with Ledger(project.ledger) as ledger:
                task: Any = ledger.db.fact("task", str)
                write_export(ledger.labels.resolved(), chosen, task, out)
