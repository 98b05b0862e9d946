"""`run` and `worker`."""

import sys

import click

from aldaemon.cli.common import project_argument
from aldaemon.errors import AldaemonError
from aldaemon.project import Project


@click.command()
@project_argument
def run(project: Project) -> None:
    """Run the daemon, its workers and, if needed, its Redis."""
    import structlog

    from aldaemon.logs import configure_logs
    from aldaemon.service.serving import serve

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
    from aldaemon_workers.worker import work

    work(project)
