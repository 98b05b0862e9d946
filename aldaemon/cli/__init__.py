"""The command line. Commands import what is heavy when they run, so that `--help` is quick."""

import os
import sqlite3
import sys
from typing import Any

import click

from aldaemon.cli import (
    backup,
    demo,
    doctor,
    export,
    init,
    predict,
    report,
    requests,
    review,
    run,
    simulate,
    status,
)
from aldaemon.errors import AldaemonError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except (AldaemonError, sqlite3.Error, OSError) as error:
            raise click.ClickException(_explain(error)) from None


def _explain(error: Exception) -> str:
    if isinstance(error, sqlite3.Error):
        return f"the ledger cannot be used: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aldaemon")
def main() -> None:
    """Decide what to label next, and when to stop paying for labels."""


for _command in (
    demo.demo,
    init.init,
    run.run,
    run.worker,
    status.status,
    report.report,
    doctor.doctor,
    export.export,
    requests.add,
    requests.resume,
    predict.predict,
    review.review,
    simulate.simulate,
    backup.backup,
):
    main.add_command(_command)
