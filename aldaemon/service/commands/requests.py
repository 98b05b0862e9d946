"""Requests that commands leave in the project folder, for the daemon to act on when it runs."""

import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.system.disk import write_file, writing


class Add(Struct, tag=True):
    source: str  # the file's name as the user knows it
    copy: str


class Resume(Struct, tag=True):
    pass


class Review(Struct, tag=True):
    ids: list[str]


Request = Add | Resume | Review


def leave(project: Project, request: Request) -> None:
    project.make_folders()
    write_file(project.requests / f"{_fresh_name()}.request", msgspec.json.encode(request))


def leave_items(project: Project, path: Path) -> None:
    """The file is copied, so the user may move or change it at once."""
    project.make_folders()
    copy = f"{_fresh_name()}-items{''.join(path.suffixes[-2:])}"
    with path.open("rb") as original, writing(project.requests / copy) as file:
        shutil.copyfileobj(original, file)
    leave(project, Add(path.name.encode(errors="replace").decode(), copy))


def waiting(project: Project) -> Iterator[tuple[Path, Request | None]]:
    """None stands for a request that is damaged, or from a newer release."""
    for path in sorted(project.requests.glob("*.request")):
        try:
            yield path, msgspec.json.decode(path.read_bytes(), type=Request)
        except (msgspec.DecodeError, UnicodeError):
            yield path, None


def _fresh_name() -> str:
    return f"{time.time_ns()}-{secrets.token_hex(4)}"
