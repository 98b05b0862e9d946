"""Checks of the project folder, its disk and its ledger."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.project import Project
from aldaemon.doctor.finding import CheckContext, Finding
from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from aldaemon.ledger.database import MIGRATIONS
from aldaemon.reporting.wording import counted
from aldaemon.service.host_checks import check_ledger_is_local, exposed_password

_TOO_LITTLE_BYTES = 64 * MEBIBYTE
_LITTLE_BYTES = 1024 * MEBIBYTE
_RESTORE = "Stop the daemon, keep a copy of state/, and restore a backup."


def check_permissions(project: Project) -> Iterator[Finding]:
    faults = [*_unusable(project), *_exposed(project)]
    yield from faults or [Finding("ok", f"user {os.geteuid()} can use the project's folders")]


def _unusable(project: Project) -> Iterator[Finding]:
    everything = os.R_OK | os.W_OK | os.X_OK
    folders = {project.labelled: os.R_OK | os.X_OK, project.batches: everything}
    folders[project.state] = everything
    if os.access(project.state, everything):
        folders |= dict.fromkeys((project.artifacts, project.models, project.requests), everything)
        if project.ledger.exists() and not os.access(project.ledger, os.R_OK | os.W_OK):
            yield _denied(project.ledger, "write")
    for folder, needs in folders.items():
        if not folder.exists():
            if not os.access(folder.parent, everything):
                yield _denied(folder.parent, f"create {folder.name}/ in")
        elif not folder.is_dir():
            yield Finding("fault", f"{folder} should be a folder", "Move it out of the way.")
        elif not os.access(folder, needs):
            yield _denied(folder, "write to" if needs & os.W_OK else "read")
    if project.labelled.is_dir() and (
        closed := [path for path in project.labelled.rglob("[!.]*") if not os.access(path, os.R_OK)]
    ):
        yield Finding(
            "fault",
            f"{counted(len(closed), 'file')} in labelled/ cannot be read, such as {closed[0].name}",
            "Make the tool write files that the daemon's group can read (umask 027).",
        )


def _denied(path: Path, action: str) -> Finding:
    return Finding(
        "fault",
        f"user {os.geteuid()} cannot {action} {path}",
        "Run doctor as the user that runs the daemon. If this is that user, give it access "
        "with chown and chmod.",
    )


def _exposed(project: Project) -> Iterator[Finding]:
    if project.state.is_dir() and project.state.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        yield Finding(
            "warning",
            "state/ is open to every user of this machine, and it holds all texts and labels",
            f"Run: chmod o-rwx {quote(str(project.state))}",
        )
    if project.config.stat().st_mode & stat.S_IWOTH:
        yield Finding(
            "warning",
            "every user may change aldaemon.toml, which can name code for workers to import",
            f"Run: chmod o-w {quote(str(project.config))}",
        )


def check_secrets(context: CheckContext) -> Iterator[Finding]:
    if warning := exposed_password(context.project, context.settings):
        yield Finding("warning", warning)


def check_disk(project: Project) -> Iterator[Finding]:
    check_ledger_is_local(project)
    folder = project.state if project.state.is_dir() else project.root
    free, disk = shutil.disk_usage(folder).free, os.statvfs(folder)
    message = f"{free / MEBIBYTE:,.0f} MiB is free"
    remedy = "Free some space. The daemon accepts no annotations while it cannot store them."
    if disk.f_files and not disk.f_favail:
        yield Finding("fault", "the disk has no inodes left", remedy)
    elif free < _LITTLE_BYTES:
        yield Finding("fault" if free < _TOO_LITTLE_BYTES else "warning", f"only {message}", remedy)
    else:
        yield Finding("ok", message)


def check_ledger(project: Project) -> Iterator[Finding]:
    if not project.ledger.exists():
        yield Finding("ok", "there is no ledger yet; the first run will create it")
        return
    try:
        with Ledger(project.ledger) as ledger:
            verdict = ledger.damage()
            labelled, rejected = ledger.labels.count(), ledger.rejections.count()
    except AldaemonError as error:
        unreadable = isinstance(error.__context__, sqlite3.Error)
        damaged = unreadable and not isinstance(error.__context__, sqlite3.OperationalError)
        yield Finding("fault", str(error), _RESTORE if damaged else None)
        return
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict:
        yield Finding("fault", f"{project.ledger} is damaged: {verdict.splitlines()[-1]}", _RESTORE)
        return
    yield Finding(
        "ok", f"it is intact, in format {len(MIGRATIONS)}, with {counted(labelled, 'label')}"
    )
    if rejected:
        yield Finding(
            "warning",
            f"there are rejected records that have not been corrected ({rejected:,})",
            "`aldaemon status --rejected` lists them with their causes.",
        )
