"""Where a command may write, and how it replaces a file."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import click

from aldaemon.config.project import Project
from aldaemon.errors import ConfigError
from aldaemon.system.disk import writing


def check_output(path: Path, reads: Iterable[object]) -> None:
    """Refuse to overwrite a file that a project needs, or that the command reads.

    `reads` are the command's other arguments. Any project that contains the path is checked too.
    """
    if not path.parent.is_dir():
        raise click.ClickException(f"{path}: there is no folder {path.parent}")
    target, reads = Path(os.path.realpath(path)), list(reads)
    if target.exists() and not target.is_file():
        return
    folders = (*target.parents, *path.absolute().parents)
    around = [Project(folder) for folder in folders if os.path.isfile(Project(folder).config)]  # noqa: PTH113
    projects = dict.fromkeys([*(one for one in reads if isinstance(one, Project)), *around])
    uses = [
        *(use for project in projects for use in _uses_in(project, target)),
        *("this command's input" for one in reads if isinstance(one, Path) and _holds(one, target)),
    ]
    if uses:
        raise click.ClickException(f"{path} was not written: it is {uses[0]}. Choose another name.")


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """Replace a file atomically. A link, pipe or device is written to rather than replaced."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    replaces = target.exists()
    with writing(target, mode=0o600 if replaces else 0o666) as file:
        if replaces:
            _copy_access(target, file)
        yield file


def _copy_access(old: Path, new: BinaryIO) -> None:
    """Whoever could read the old file can read the new one, and nobody else."""
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):  # only root may give a file away
            os.fchown(new.fileno(), owner, group)
    shutil.copystat(old, new.name)  # with its access control list
    os.utime(new.fileno())


def _uses_in(project: Project, target: Path) -> Iterator[str]:
    """Describe each way in which the project needs this file."""
    of_project = f"of the project {project.root}"
    if any(_same(folder, project.state) for folder in target.parents):
        yield f"in the state/ folder {of_project}"
    if not target.exists():
        return
    from aldaemon.config.loading import load_settings

    places = {
        "the settings file": project.config,
        "a file in state/": project.state,
        "an annotation file": project.labelled,
        "a file in batches/": project.batches,
    }
    if credentials := os.environ.get("CREDENTIALS_DIRECTORY"):
        places["a credential"] = Path(credentials)
    yield from (f"{use} {of_project}" for use, place in places.items() if _holds(place, target))
    try:
        named = load_settings(project.config).named_files()
    except ConfigError as error:
        yield f"perhaps the pool {of_project}, whose settings cannot be read ({error})"
        return
    for key, name in named.items():
        if _holds(project.root / Path(name).expanduser(), target):
            yield f"named by `{key}` in the settings {of_project}"


def _holds(place: Path, target: Path) -> bool:
    """Whether an existing file is `place` or is inside it, under any name."""
    if not target.exists():
        return False
    if any(_same(place, path) for path in (target, *target.parents)):
        return True
    has_other_names = target.stat().st_nlink > 1
    return has_other_names and any(_same(path, target) for path in place.rglob("*"))


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False
