"""Copying a project, even a running one, into a folder that is itself a project."""

import os
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from aldaemon.config.loading import load_settings
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError, ConfigError
from aldaemon.ledger import Ledger, ledger_if_any
from aldaemon.ledger.progress import ProjectState
from aldaemon.system.disk import sync

_BATCH_FILE = re.compile(r"batch-(\d+)\.\w+")
_SYNCS_AT_ONCE = 32


@dataclass
class Backup:
    round: int = 0
    labelled: int = 0
    left_out: list[str] = field(default_factory=list)  # a sentence for each file


def back_up(project: Project, destination: Path) -> Backup:
    """`destination` appears only once it is whole and on disk, and only its owner can enter it."""
    if os.path.lexists(destination):
        raise AldaemonError(f"{destination} exists already; name a new folder")
    if not destination.parent.is_dir():
        raise AldaemonError(f"{destination}: there is no folder {destination.parent}")
    if destination.resolve().is_relative_to(project.root):
        raise AldaemonError(f"{destination} is inside the project; name a folder outside it")
    with TemporaryDirectory(".tmp", f".{destination.name}.", destination.parent) as draft:
        backup = _Copying(project, Project(Path(draft).resolve())).run()
        # Syncing thousands of small files in parallel lets them share the wait for the disk.
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
            list(threads.map(sync, [Path(draft), *Path(draft).rglob("*")]))
        Path(draft).rename(destination)
    sync(destination.parent)
    return backup


class _Copying:
    def __init__(self, project: Project, copy: Project) -> None:
        self._project, self._copy = project, copy
        self._backup = Backup()

    def run(self) -> Backup:
        """The order matters, because the daemon keeps running during the copy.

        Requests are copied before the ledger is read, since the daemon deletes those that it has
        carried out. Annotation files are copied after, since an older version would undo
        corrections.
        """
        self._copy.make_folders()
        self._copy_folder(self._project.requests)
        with ledger_if_any(self._project.ledger) as ledger:
            state = ledger.progress.state() if ledger else ProjectState()
            self._copy_models(state)
            self._copy_batches(state)
            self._copy_folder(self._project.labelled)
            self._copy_tool_answers()
            self._copy_named_files(ledger)
            if ledger:
                self._drop_done_requests(ledger)
                ledger.copy_to(self._copy.ledger)
                self._backup.round, self._backup.labelled = state.round, ledger.labels.count()
        return self._backup

    def _drop_done_requests(self, ledger: Ledger) -> None:
        last_done = ledger.facts.last_request or ""
        for path in list(self._copy.requests.iterdir()):
            if path.name <= last_done and not (self._project.requests / path.name).exists():
                path.unlink()

    def _copy_models(self, state: ProjectState) -> None:
        """The models that the ledger names. Unlike other artifacts, they are not made again."""
        with ExitStack() as stack:
            # All are opened first: the next round removes them.
            opened = {}
            for name in set(state.models.values()):
                with suppress(FileNotFoundError):
                    opened[name] = stack.enter_context((self._project.artifacts / name).open("rb"))
            for name, file in opened.items():
                _write_copy(file, self._copy.artifacts / name)
        for which, name in state.models.items():
            if (published := self._project.model(which)).exists():
                source = self._copy.artifacts / name if name in opened else published
                _copy_file(source, self._copy.model(which))

    def _copy_batches(self, state: ProjectState) -> None:
        self._copy_folder(self._project.batches)
        for path in list(self._copy.batches.iterdir()):
            batch = _BATCH_FILE.fullmatch(path.name)
            is_later = int(batch[1]) > state.round if batch else False
            if is_later or (path.name == "stop.json" and not state.stop):
                path.unlink()

    def _copy_tool_answers(self) -> None:
        """Without them, answers on tasks that were deleted in the tool could seem retracted."""
        with suppress(FileNotFoundError):
            _copy_file(self._project.tool_answers, self._copy.tool_answers)

    def _copy_named_files(self, ledger: Ledger | None) -> None:
        _copy_file(self._project.config, self._copy.config)
        try:
            settings = load_settings(self._copy.config)
        except ConfigError:
            self._backup.left_out.append("the files that aldaemon.toml names: it is not valid")
            return
        for key, name in settings.named_files().items():
            path = Path(os.path.normpath(self._project.root / Path(name).expanduser()))
            if not path.exists():
                continue
            if not path.is_relative_to(self._project.root):
                is_in_ledger = ledger and (
                    (key == "pool" and ledger.facts.pool_version)
                    or (key == "confidence_set" and ledger.facts.confidence_file)
                )
                advice = "the ledger holds its items" if is_in_ledger else "keep a copy of it too"
                self._backup.left_out.append(f"{path} ({key}) is outside the project; {advice}")
                continue
            for file in path.rglob("*") if path.is_dir() else [path]:
                if file.is_file():
                    _copy_file(file, self._place_of(file))

    def _copy_folder(self, folder: Path) -> None:
        """Follow no link inside it: whoever writes there must not get other files copied."""
        if not folder.exists():
            return
        for parent, folders, files, descriptor in os.fwalk(f"{folder}/.", onerror=self._pass_over):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in sorted(name for name in files if not name.startswith(".")):
                path = Path(parent, name)
                try:
                    file = _open_plain_file(name, descriptor)
                except OSError as error:
                    self._pass_over(error, path)
                    continue
                with file:
                    _write_copy(file, self._place_of(path))

    def _pass_over(self, error: OSError, path: Path | None = None) -> None:
        if not isinstance(error, FileNotFoundError):
            self._backup.left_out.append(f"{path or error.filename}: {error.strerror}")

    def _place_of(self, path: Path) -> Path:
        return self._copy.root / path.relative_to(self._project.root)


def _open_plain_file(name: str, folder: int) -> BinaryIO:
    if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
        raise OSError(0, "it is a link or a special file")
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    return os.fdopen(os.open(name, flags, dir_fd=folder), "rb")


def _copy_file(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        _write_copy(file, target)


def _write_copy(file: BinaryIO, target: Path) -> None:
    """File times are kept, since they order annotation files and show the pool unchanged."""
    status = os.fstat(file.fileno())
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(0o600)
    with target.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
