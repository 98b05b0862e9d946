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
from aldaemon.config.project import Project

_FORMATS = ("jsonl", "csv", "conll")


@click.command()
@project_argument
@format_option(_FORMATS)
@output_option
@click.option(
    "--history",
    is_flag=True,
    help="Write every answer, skip and retraction, with its annotator and time, as JSONL.",
)
def export(
    project: Project,
    kind: Literal["jsonl", "csv", "conll"] | None,
    output: Path | None,
    history: bool,
) -> None:
    """Write each item's resolved label: people's work only, never the model's."""
    from aldaemon.formats.exports import write_export, write_history
    from aldaemon.ledger import Ledger

    chosen: Any = kind or format_of(output, _FORMATS)
    if not history and output and _is_for_a_restored_copy(project, output):
        # Resolved labels would count there as one more annotator's, and be outvoted.
        click.echo("Writing the whole history, since this is for a copy of the project.", err=True)
        history = True
    if history and chosen != "jsonl":
        raise click.ClickException("the history is written only as JSONL; name a .jsonl file")
    with text_output(output) as out:
        if project.ledger.exists():
            with Ledger(project.ledger) as ledger:
                # A start that was refused leaves a ledger with no task, and no labels.
                task: Any = ledger.facts.task
                if task and history:
                    write_history(ledger.labels.whole_history(), task, out)
                elif task:
                    write_export(ledger.labels.resolved(for_export=True), chosen, task, out)


def _is_for_a_restored_copy(project: Project, output: Path) -> bool:
    from aldaemon.ledger import Ledger

    def identity(one: Project) -> str | None:
        with Ledger(one.ledger) as ledger:
            return ledger.facts.identity

    for folder in output.resolve().parents:
        other = Project(folder.parent)
        if folder.name == other.labelled.name and other.ledger.exists() and project.ledger.exists():
            return identity(other) == identity(project)
    return False
