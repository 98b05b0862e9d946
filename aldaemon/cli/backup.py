"""`backup`."""

from pathlib import Path

import click

from aldaemon.cli.common import required_project_argument
from aldaemon.config.project import Project


@click.command()
@required_project_argument
@click.argument("destination", metavar="DEST", type=click.Path(path_type=Path))
def backup(project: Project, destination: Path) -> None:
    """Copy the project to the new folder DEST, even while it runs.

    DEST is itself a project. To restore it, put it in DIR's place and start the daemon.
    """
    from aldaemon.ledger.backup import back_up

    made = back_up(project, destination)
    for sentence in made.left_out:
        click.echo(f"Not copied: {sentence.encode(errors='replace').decode()}", err=True)
    click.echo(f"Wrote {destination}: round {made.round}, {made.labelled:,} labels.")
