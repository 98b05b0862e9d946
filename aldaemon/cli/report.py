"""`report`."""

from pathlib import Path

import click

from aldaemon.cli.common import project_argument, text_output
from aldaemon.config.project import Project


@click.command()
@project_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write, or - for standard output.  [default: DIR/report.html]",
)
def report(project: Project, output: Path | None) -> None:
    """Write one HTML page with the curves, the labels and the reason for the stop."""
    from aldaemon.reporting.report import report_html

    page, path = report_html(project), output or project.root / "report.html"
    with text_output(path) as out:
        out.write(page)
    if str(path) != "-":
        click.echo(f"Wrote {click.format_filename(path)}")
