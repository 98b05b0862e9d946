"""The commands that run or maintain a service: `demo`, `run`, `worker` and `backup`."""

import os
import signal
import sys
from pathlib import Path

import click

from aldaemon.cli.common import (
    EXISTING_FILE,
    project_argument,
    required_project_argument,
    set_option,
)
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError


@click.command()
@click.argument("corpus", required=False, type=EXISTING_FILE)
@click.option(
    "--keep",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Make the project in this new folder, and leave it there.",
)
@set_option
def demo(corpus: Path | None, keep: Path | None, assignments: tuple[str, ...]) -> None:
    """Watch the real daemon work with a scripted annotator.

    It answers from scikit-learn's handwritten digits, or from the labels in CORPUS.
    """
    from aldaemon.demo.run import run_demo

    run_demo(corpus, keep, assignments)


@click.command()
@project_argument
def run(project: Project) -> None:
    """Run the daemon, its workers and, if needed, its Redis."""
    _leave_if_signalled()
    import structlog

    from aldaemon.service.serving import serve
    from aldaemon.system.logs import configure_logs

    configure_logs()
    try:
        serve(project)
    except (AldaemonError, OSError) as error:
        if sys.stderr.isatty():
            raise
        structlog.get_logger().error("refused", cause=str(error))
        sys.exit(1)


@click.command()
@project_argument
def worker(project: Project) -> None:
    """Run one more worker, here or on another host."""
    _leave_if_signalled()
    from aldaemon_workers.worker import work

    work(project)


def _leave_if_signalled() -> None:
    """Until the process has started and set its own handlers, there is nothing to shut down."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))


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
