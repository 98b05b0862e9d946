"""`export`."""

from pathlib import Path
from typing import Any, Literal

import click

from aldaemon.cli.common import (
    format_of,
    format_option,
    output_option,
    project_argument,
    text_output,
)
from aldaemon.project import Project

_FORMATS = ("jsonl", "csv", "conll")


@click.command()
@project_argument
@format_option(_FORMATS)
@output_option
def export(
    project: Project, kind: Literal["jsonl", "csv", "conll"] | None, output: Path | None
) -> None:
    """Write each item's resolved label: people's work only, never the model's."""
    from aldaemon.formats.exports import write_export
    from aldaemon.ledger import Ledger

    chosen: Any = kind or format_of(output, _FORMATS)
    with text_output(output) as out:
        if project.ledger.exists():
            with Ledger(project.ledger) as ledger:
                # A start that was refused leaves a ledger with no task, and no labels.
                task: Any = ledger.db.fact("task", str)
                if task:
                    write_export(ledger.labels.resolved(), chosen, task, out)
