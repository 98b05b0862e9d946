"""The commands that describe a project: `status`, `report` and `doctor`."""

import sys
from pathlib import Path

import click

from aldaemon.cli.common import OUTPUT_FILE, echo_json, project_argument, text_output
from aldaemon.config.project import Project

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@project_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--rejected", is_flag=True, help="List every rejected record and its cause, as JSON lines."
)
def status(project: Project, as_json: bool, rejected: bool) -> None:
    """Show the project's progress and what it is waiting for."""
    from aldaemon.ledger import Ledger
    from aldaemon.reporting.status import read_status
    from aldaemon.reporting.status_text import status_text
    from aldaemon.reporting.terminal import show
    from aldaemon.service.intake.unread_answers import unread_answer_notes

    if rejected:
        with Ledger(project.ledger) as ledger:
            for record in ledger.rejections.newest():
                echo_json(record._asdict())
    elif as_json:
        echo_json(read_status(project, unread_answer_notes))
    else:
        show(status_text(read_status(project, unread_answer_notes)))


@click.command()
@project_argument
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="Write to this file, or to standard output if it is -.  [default: DIR/report.html]",
)
def report(project: Project, output: Path | None) -> None:
    """Write a report as one HTML page.

    It says whether labelling can stop and why, and shows the confidence curve and the counts of
    labels. It names labels and annotators, but contains no item's text.
    """
    from aldaemon.reporting.report import report_html
    from aldaemon.service.intake.unread_answers import unread_answer_notes

    page, path = report_html(project, unread_answer_notes), output or project.root / "report.html"
    with text_output(path) as out:
        out.write(page)
    if str(path) != "-":
        click.echo(f"Wrote {click.format_filename(path)}")


@click.command()
@project_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each finding.")
def doctor(project: Project, as_json: bool) -> None:
    """Check the project, and say how to fix each problem.

    A fault keeps the project from working, and a warning does not. The command changes nothing,
    and exits with status 1 if it finds a fault.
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
        show(f"\nFound {counted(faults, 'fault')} and {counted(warnings, 'warning')}.")
    sys.exit(1 if faults else 0)
