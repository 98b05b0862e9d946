"""`doctor`."""

import sys

import click

from aldaemon.cli.common import echo_json, project_argument
from aldaemon.config.project import Project

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@project_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def doctor(project: Project, as_json: bool) -> None:
    """Check the project and all that it needs, and say how to mend each fault.

    It changes nothing, and exits with 1 if it finds a fault.
    """
    from aldaemon.doctor import examine
    from aldaemon.reporting.terminal import row, show
    from aldaemon.reporting.wording import counted

    levels = []
    for finding in examine(project):
        levels.append(finding.level)
        if as_json:
            echo_json(finding)
            continue
        show(row(finding.check, f"{finding.level}: {finding.message}", _COLOURS[finding.level]))
        if finding.remedy:
            show(row("", f"→ {finding.remedy}"))
    faults, warnings = levels.count("fault"), levels.count("warning")
    if not as_json:
        show(f"\n{counted(faults, 'fault')}, {counted(warnings, 'warning')}.")
    sys.exit(1 if faults else 0)
