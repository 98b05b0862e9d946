"""`status`."""

import click

from aldaemon.cli.common import echo_json, project_argument
from aldaemon.config.project import Project


@click.command()
@project_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--rejected", is_flag=True, help="List every rejected record, as JSON lines.")
def status(project: Project, as_json: bool, rejected: bool) -> None:
    """Show where the project stands, and what it is waiting for."""
    from aldaemon.ledger import Ledger
    from aldaemon.reporting.status import read_status
    from aldaemon.reporting.status_text import status_text
    from aldaemon.reporting.terminal import show

    if rejected:
        with Ledger(project.ledger) as ledger:
            for refused in ledger.rejections.newest():
                echo_json(refused._asdict())
    elif as_json:
        echo_json(read_status(project))
    else:
        show(status_text(read_status(project)))
