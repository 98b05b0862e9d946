"""`add` and `resume`. Each leaves a request, which the daemon carries out when it runs."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click
import msgspec

from aldaemon.cli.common import project_argument, required_project_argument
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError
from aldaemon.records import Rejection
from aldaemon.service.commands import requests
from aldaemon.system.runtime_status import read_runtime_status

if TYPE_CHECKING:
    from aldaemon.formats.options import ReadOptions

POOL = click.Path(exists=True, path_type=Path)
import_labels_option = click.option(
    "--import-labels", is_flag=True, help="Use the labels that the items already have."
)


def when_carried_out(project: Project) -> str:
    return "now" if read_runtime_status(project) else "when it next runs"


@click.command()
@required_project_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=POOL)
@import_labels_option
def add(project: Project, files: tuple[Path, ...], import_labels: bool) -> None:
    """Add items to the pool.

    Each FILE is a file of items, or a folder of texts.
    """
    from aldaemon.cli.pool_notes import PoolSample, imported_answers
    from aldaemon.config.loading import load_settings
    from aldaemon.formats.options import ReadOptions
    from aldaemon.formats.pools import options_for_file

    settings = load_settings(project.config)
    file_options = {path: options_for_file(path, ReadOptions.of(settings)) for path in files}
    # The daemon watches the pool file, and reading it twice would repeat its rejections.
    pool = (project.root / settings.pool).resolve()
    notes: list[str] = []
    if not import_labels:
        for path, options in file_options.items():
            notes += PoolSample(path, options).uncounted_answers(project.root)
    for path, options in file_options.items():
        if path.resolve() != pool and path.is_dir():
            _leave_documents(project, path, options)
        elif path.resolve() != pool:
            requests.leave_items(project, path)
        if import_labels:
            project.make_folders()
            notes += imported_answers(path, options, project.labelled)
    for note in notes:
        click.echo(note)
    click.echo(f"The daemon will add the items {when_carried_out(project)}.")


def _leave_documents(project: Project, folder: Path, options: "ReadOptions") -> None:
    """Turn a folder of texts into one file of items, since a request holds one file."""
    from aldaemon.formats.pools import read_pool

    with TemporaryDirectory() as scratch:
        path = Path(scratch, f"{folder.resolve().name}.jsonl")
        with path.open("wb") as file:
            for entry in read_pool(folder, options):
                if isinstance(entry, Rejection):
                    click.echo(f"Left out of {folder}: {entry.cause}", err=True)
                else:
                    file.write(msgspec.json.encode(entry[1].record()) + b"\n")
        requests.leave_items(project, path)


@click.command()
@project_argument
def resume(project: Project) -> None:
    """Continue labelling after a stop.

    Earlier falls in confidence no longer count towards the stopping rule.
    """
    from aldaemon.config.loading import load_settings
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
    click.echo(f"The daemon will resume {when_carried_out(project)}.")
