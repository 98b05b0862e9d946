"""`add` and `resume`: they leave a request, which the daemon takes up whenever it runs."""

from pathlib import Path

import click

from aldaemon import requests
from aldaemon.cli.common import EXISTING_FILE, project_argument, required_project_argument
from aldaemon.errors import AldaemonError
from aldaemon.live import read_live
from aldaemon.project import Project


def when_taken_up(project: Project) -> str:
    return "now" if read_live(project) else "when it next runs"


@click.command()
@required_project_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=EXISTING_FILE)
def add(project: Project, files: tuple[Path, ...]) -> None:
    """Add the items of these files to the pool."""
    from aldaemon.config import load_settings
    from aldaemon.formats.pools import fitting_reading
    from aldaemon.formats.reading import Reading

    reading = Reading.of(load_settings(project.config))
    for path in files:
        fitting_reading(path, reading)
    for path in files:
        requests.leave_items(project, path)
    click.echo(f"The daemon adds the items {when_taken_up(project)}.")


@click.command()
@project_argument
def resume(project: Project) -> None:
    """Go on after a stop, counting falls afresh."""
    from aldaemon.config import load_settings
    from aldaemon.reporting.status import read_status

    status = read_status(project)
    if status.stop is None:
        click.echo("The project has not stopped, so there is nothing to resume.")
        return
    budget = load_settings(project.config).stopping.budget
    if budget is not None and status.labelled >= budget:
        raise AldaemonError(
            f"the budget of {budget:,} labels is spent; first raise stopping.budget in "
            f"{project.config}"
        )
    if (
        status.daemon
        and status.stop["reason"] == "budget"
        and status.recipe["stopping"]["budget"] != budget
    ):
        raise AldaemonError("the running daemon still has the old budget; restart it, then resume")
    requests.leave(project, requests.Resume())
    click.echo(f"The daemon goes on {when_taken_up(project)}.")
