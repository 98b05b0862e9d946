"""Arguments and output that several commands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TextIO

import click
import msgspec

from aldaemon.disk import writing
from aldaemon.project import Project

TASKS = click.Choice(["single-label", "multi-label", "spans"])
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

project_argument = click.argument(
    "project", metavar="DIR", default=".", callback=lambda _, __, folder: Project.at(folder)
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, not to standard output.",
)


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """UTF-8 whatever the locale. A file appears only once it is whole."""
    if path is None:
        out = TextIOWrapper(sys.stdout.buffer, "utf-8", newline="")
        try:
            yield out
        finally:
            out.detach()
        return
    # Excel needs the mark to read a CSV file as UTF-8.
    encoding = "utf-8-sig" if path.suffix.lower() == ".csv" else "utf-8"
    if not path.parent.is_dir():
        raise click.ClickException(f"{path}: there is no folder {path.parent}")
    with writing(path) as file:
        out = TextIOWrapper(file, encoding, newline="")
        yield out
        out.detach()


def echo_json(value: Any) -> None:
    click.echo(msgspec.json.encode(value))
