"""`run` and `worker`."""

import os
import signal
import sys

import click

from aldaemon.cli.common import project_argument
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError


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
