"""Arguments and output that several commands share."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, TextIO, get_args

import click
import msgspec

from aldaemon.cli.outputs import check_output, output_file
from aldaemon.config.project import Project
from aldaemon.records import TaskName

TASKS = click.Choice(get_args(TaskName))
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def _project(_: click.Context, __: click.Parameter, folder: str) -> Project:
    return Project.at(folder)


project_argument = click.argument("project", metavar="[DIR]", default=".", callback=_project)
required_project_argument = click.argument("project", metavar="DIR", callback=_project)
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting, as in stopping.budget=2000. May be repeated.",
)


def output_options(formats: Sequence[str]) -> Callable[[Any], Any]:
    meaning = f"The default comes from the output file's extension, or else is {formats[0]}."
    kind = click.option("--format", "kind", type=click.Choice(formats), help=meaning)
    output = click.option(
        "-o", "--output", type=OUTPUT_FILE, help="Write to this file instead of standard output."
    )
    return lambda command: kind(output(command))


def format_of(output: Path | None, formats: Sequence[str]) -> str:
    """Choose the format from the file's extension, and refuse one that cannot be written."""
    from aldaemon.formats.containers.file_kinds import is_gzipped, kind_of

    if output is None:
        return formats[0]
    kind = kind_of(output)
    if is_gzipped(output) or kind not in (None, "txt", *formats):
        endings = ", ".join(f".{name}" for name in formats)
        raise click.ClickException(
            f"{output}: this type of file cannot be written; end the name in one of {endings}, "
            "or use --format"
        )
    return kind if kind and kind in formats else formats[0]


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """Open a file, or standard output, as UTF-8 whatever the locale."""
    # Excel needs the byte order mark to read a CSV file as UTF-8.
    encoding = "utf-8-sig" if path and path.suffix.lower() == ".csv" else "utf-8"
    with _opened(path) as file:
        out = TextIOWrapper(file, encoding, newline="")
        try:
            yield out
        finally:
            out.detach()


def _opened(path: Path | None) -> AbstractContextManager[BinaryIO]:
    if path is None or str(path) == "-":
        return nullcontext(sys.stdout.buffer)
    arguments = click.get_current_context().params
    check_output(path, (value for name, value in arguments.items() if name != "output"))
    return output_file(path)


def echo_json(value: Any) -> None:
    click.echo(msgspec.json.encode(value))
