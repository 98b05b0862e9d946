"""Finding changed files in the watched folder. Scans find them all, and events find them sooner."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import structlog
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from aldaemon.ledger.sources import Signature

log = structlog.get_logger()

SCAN_SECONDS = 2.0
_RETRY_SECONDS = 60.0

_WRITES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
]


def signature_of(status: os.stat_result) -> Signature:
    return Signature(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _files_in(folder: str, subfolders: list[str]) -> Iterator[tuple[str, Signature]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, signature_of(entry.stat(follow_symlinks=False))
                elif not entry.name.startswith("."):
                    subfolders.append(entry.path)


class FolderWatch(events.FileSystemEventHandler):
    def __init__(self, folder: Path, wake: Callable[[], None]) -> None:
        self._folder, self._wake = folder, wake
        self._touched: deque[tuple[str, bool]] = deque(maxlen=10_000)
        self._observer: BaseObserver | None = None
        self._watched_inode = 0
        self._refused_at: float | None = None
        self._scanned = -SCAN_SECONDS

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        self._touched.append(
            (os.fsdecode(event.dest_path or event.src_path), bool(event.dest_path))
        )
        self._wake()

    def touched(self) -> dict[str, bool]:
        """The files named by events since the last call, and whether each came by renaming."""
        named = dict(self._touched.popleft() for _ in range(len(self._touched)))
        return {path: renamed for path, renamed in named.items() if self._is_visible(path)}

    def scan(self) -> dict[str, Signature] | None:
        """Every file, and every subfolder that cannot be listed, if a scan is due."""
        if time.monotonic() - self._scanned < SCAN_SECONDS:
            return None
        self._folder.mkdir(exist_ok=True)
        self._keep_watching()
        found = dict(self._walk())
        self._scanned = time.monotonic()
        return found

    def scan_soon(self) -> None:
        self._scanned = -SCAN_SECONDS

    def close(self) -> None:
        if self._observer:
            self._observer.stop()
        self._observer = None

    def _is_visible(self, path: str) -> bool:
        return "/." not in path.removeprefix(str(self._folder)).rpartition("/")[0]

    def _walk(self) -> Iterator[tuple[str, Signature]]:
        folders = [root := str(self._folder)]
        while folders:
            folder = folders.pop()
            try:
                yield from _files_in(folder, folders)
            except OSError:
                if folder == root:
                    raise
                with suppress(OSError):
                    yield folder, signature_of(os.lstat(folder))

    def _keep_watching(self) -> None:
        # A watch ends silently if its folder is deleted and made again.
        inode = self._folder.stat().st_ino
        emitters = self._observer.emitters if self._observer else ()
        if inode == self._watched_inode and any(emitter.is_alive() for emitter in emitters):
            return
        if self._refused_at and time.monotonic() - self._refused_at < _RETRY_SECONDS:
            return
        # One observer serves every attempt, since watchdog leaks those that are stopped at once.
        if self._observer is None:
            self._observer = Observer()
            self._observer.start()
        self._observer.unschedule_all()
        try:
            self._observer.schedule(self, str(self._folder), recursive=True, event_filter=_WRITES)
        except OSError as error:  # out of inotify watches: scans still find everything
            if self._refused_at is None:
                log.warning("folder_not_watched", cause=str(error), scan_seconds=SCAN_SECONDS)
            self._refused_at = time.monotonic()
        else:
            self._watched_inode, self._refused_at = inode, None
