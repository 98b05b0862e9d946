"""The command line. Commands import heavy modules only when they run, so that it starts quickly."""

import os
import sys
from typing import Any

import click

from aldaemon.cli import init, inspecting, requests, results, review, running, simulate
from aldaemon.system.failures import FAILURES, explain


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # The reader, such as `head`, has closed the pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except FAILURES as error:
            raise click.ClickException(explain(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aldaemon")
def main() -> None:
    """Decide what to label next, and when to stop paying for labels.

    Try `aldaemon demo` first. Then create a project with `init`, and start it with `run`. In every
    command, DIR is the project's folder. Where DIR is optional, it defaults to the current folder.
    """


for _command in (
    running.demo,
    init.init,
    running.run,
    running.worker,
    inspecting.status,
    inspecting.report,
    inspecting.doctor,
    results.export,
    requests.add,
    requests.resume,
    results.predict,
    review.review,
    simulate.simulate,
    running.backup,
):
    main.add_command(_command)
