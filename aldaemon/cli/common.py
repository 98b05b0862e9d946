"""Arguments and output that several commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TextIO, get_args

import click
import msgspec

from aldaemon.disk import writing
from aldaemon.project import Project
from aldaemon.records import TaskName

TASKS = click.Choice(get_args(TaskName))
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _project(_: click.Context, __: click.Parameter, folder: str) -> Project:
    return Project.at(folder)


project_argument = click.argument("project", metavar="DIR", default=".", callback=_project)
required_project_argument = click.argument("project", metavar="DIR", callback=_project)
set_option = click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting of aldaemon.toml."
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write to this file, not to standard output.",
)


def format_option(formats: Sequence[str]) -> Callable[[Any], Any]:
    meaning = f"By default the output file's extension, or {formats[0]}."
    return click.option("--format", "kind", type=click.Choice(formats), help=meaning)


def format_of(output: Path | None, formats: Sequence[str]) -> str:
    extension = output.suffix.lower().removeprefix(".") if output else ""
    return extension if extension in formats else formats[0]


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
