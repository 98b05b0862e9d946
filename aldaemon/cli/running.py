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
    help="Create the project in this new folder, and keep it afterwards.",
)
@set_option
def demo(corpus: Path | None, keep: Path | None, assignments: tuple[str, ...]) -> None:
    """Watch a project run, with a scripted annotator.

    The demo starts the real daemon and answers its batches until it stops. It uses scikit-learn's
    handwritten digits, or CORPUS if you name a file of labelled items.
    """
    from aldaemon.demo.run import run_demo

    run_demo(corpus, keep, assignments)


@click.command()
@project_argument
def run(project: Project) -> None:
    """Run the project's daemon.

    The daemon starts its own workers, and its own Redis server unless you have named one. End it
    with Ctrl-C at any time; it carries on from there when you run it again.
    """
    _exit_on_signal()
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
    """Run an extra worker, on this or another host."""
    _exit_on_signal()
    from aldaemon_workers.worker import work

    work(project)


def _exit_on_signal() -> None:
    """Exit at once until the process sets its own handlers, since nothing needs shutting down."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))


@click.command()
@required_project_argument
@click.argument("destination", metavar="DEST", type=click.Path(path_type=Path))
def backup(project: Project, destination: Path) -> None:
    """Copy the project to a new folder, even while it runs.

    The copy, DEST, is itself a project. To restore it, put it in place of DIR and start the daemon.
    """
    from aldaemon.ledger.backup import back_up

    copy = back_up(project, destination)
    for sentence in copy.left_out:
        click.echo(f"Not copied: {sentence.encode(errors='replace').decode()}", err=True)
    click.echo(
        f"Wrote {destination}, which has {copy.labelled:,} labels and is at round {copy.round}."
    )
