"""Annotations from files in `labelled/`, however and whenever they are written."""

import os
import time
from collections.abc import Callable, Iterable
from itertools import starmap
from pathlib import Path

from msgspec.structs import replace

from aldaemon.config.limits import SETTLE_SECONDS
from aldaemon.config.project import Project
from aldaemon.errors import BadRecord
from aldaemon.formats.annotation_files import is_ignored_quietly
from aldaemon.ledger.sources import Bookmark, Signature
from aldaemon.records import Rejection
from aldaemon.service.intake.file_contents import OpenFile, Unreadable
from aldaemon.service.intake.file_intake import FileIntake
from aldaemon.service.intake.file_repeats import FOLDER
from aldaemon.service.intake.folder_watch import FolderWatch, signature_of
from aldaemon.service.intake.matching import Matcher
from aldaemon.service.intake.storing import Intake

_SECONDS_AT_ONCE = 0.5


class FolderInbox:
    def __init__(self, project: Project, intake: Intake, wake: Callable[[], None]) -> None:
        self._project, self._wake = project, wake
        self._intake, self._ledger = intake, intake.ledger
        self._watch = FolderWatch(self._project.labelled, self._wake)
        self._bookmarks = self._ledger.sources.bookmarks()
        self._known_inodes = {mark.signature.inode: name for name, mark in self._bookmarks.items()}
        self._unsettled: dict[str, tuple[Signature, float]] = {}
        self._due: dict[str, Signature] = {}
        self._root_length = len(str(self._project.root)) + 1
        self._spool = self._project.state / ".being-read.tmp"
        self._brat_texts: dict[str, Signature] = {}
        self._has_scanned = False

    @property
    def has_backlog(self) -> bool:
        return bool(self._due) or not self._has_scanned

    def close(self) -> None:
        self._watch.close()

    def retry_rejected(self) -> None:
        """Read files with rejected records again, since their item or label may be known by now."""
        for source in self._ledger.rejections.sources(FOLDER):
            self._read_again(source)

    def _read_again(self, source: str) -> None:
        if mark := self._bookmarks.get(source):
            mark.signature, mark.resumable = replace(mark.signature, changed_ns=0), False
            self.scan_soon()

    def scan_soon(self) -> None:
        self._watch.scan_soon()
        self._has_scanned = False

    def step(self) -> None:
        self._find_changes()
        if not self._due:
            return
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        done: dict[str, Bookmark | None] = {}
        with self._ledger.transaction():
            matcher = self._intake.matcher()
            for path in sorted(self._due, key=lambda path: (self._due[path].modified_ns, path)):
                done[path] = self._read(path, matcher)
                if time.monotonic() > deadline:
                    break
        for path, bookmark in done.items():
            del self._due[path]
            if bookmark:
                self._bookmarks[self._source(path)] = bookmark
                self._known_inodes[bookmark.signature.inode] = self._source(path)
            if not bookmark or bookmark.settled:  # without one, the next scan tries again
                self._unsettled.pop(path, None)
        self._wake()

    def _find_changes(self) -> None:
        touched = self._watch.touched()
        if (everything := self._watch.scan()) is not None:
            self._has_scanned = True
        found = dict(everything or {})
        for path in (*touched, *self._unsettled):
            try:
                found[path] = signature_of(os.lstat(path))
            except OSError:
                self._unsettled.pop(path, None)
        for path, signature in found.items():
            mark = self._bookmarks.get(self._source(path))
            unchanged = mark is not None and mark.signature == signature
            if mark and unchanged and mark.settled:
                continue
            if is_ignored_quietly(Path(path)):
                self._note_brat_text(path, signature)
                continue
            if path not in self._unsettled or self._unsettled[path][0] != signature:
                age = (
                    SETTLE_SECONDS
                    if touched.get(path)
                    else time.time() - signature.changed_ns / 1e9
                )
                self._unsettled[path] = (signature, time.monotonic() - max(age, 0))
            if not unchanged or self._is_settled(path, signature):
                self._due[path] = signature
        # A renamed file takes its rejections along when it is read.
        if everything is not None and not any(starmap(self._was_renamed, self._due.items())):
            self._forget_vanished(everything)

    def _note_brat_text(self, path: str, signature: Signature) -> None:
        """A brat document's text may arrive, or be corrected, after its annotations."""
        source = self._source(path)
        if source.lower().endswith(".txt") and self._brat_texts.get(source) != signature:
            self._brat_texts[source] = signature
            stem = source[: -len("txt")]
            for faulty in self._ledger.rejections.sources(stem):
                self._read_again(faulty)

    def _was_renamed(self, path: str, signature: Signature) -> bool:
        return self._known_inodes.get(signature.inode) not in (None, self._source(path))

    def _forget_vanished(self, present: Iterable[str]) -> None:
        """Clear the rejections of deleted files. Their labels stay."""
        faulty = set(self._ledger.rejections.sources(FOLDER))
        root = self._project.root
        counting = {source for source in faulty if not is_ignored_quietly(root / source)}
        if faulty and (gone := faulty - counting.intersection(map(self._source, present))):
            with self._ledger.transaction():
                for source in gone:
                    self._ledger.rejections.clear(source)

    def _is_settled(self, path: str, signature: Signature) -> bool:
        known, since = self._unsettled.get(path, (None, 0.0))
        return known == signature and time.monotonic() - since >= SETTLE_SECONDS

    def _source(self, path: str) -> str:
        return path[self._root_length :].encode(errors="backslashreplace").decode()

    def _read(self, path: str, matcher: Matcher) -> Bookmark | None:
        source, signature = self._source(path), self._due[path]
        bookmark = Bookmark(signature, self._is_settled(path, signature))
        try:
            with OpenFile(Path(path), signature) as file:
                self._inherit_if_renamed(source, file, signature)
                contents = file.copy(self._bookmarks.get(source), self._spool, self._intake.options)
            if contents is None:
                return None
            FileIntake(self._intake, matcher, source, contents, bookmark).take(Path(path))
        except FileNotFoundError:
            return None
        except BadRecord as error:
            if bookmark.settled:
                rejection = Rejection(0, f"cannot be read: {error}")
                self._ledger.rejections.clear(
                    source, self._intake.rejections.add(source, [rejection])
                )
            return None if isinstance(error, Unreadable) else bookmark
        finally:
            self._spool.unlink(missing_ok=True)
        return bookmark

    def _inherit_if_renamed(self, source: str, file: OpenFile, signature: Signature) -> None:
        """Inodes are reused, so it must also be the same file, or that file with more after it."""
        old_name = self._known_inodes.get(signature.inode, source)
        if old_name == source or (old := self._bookmarks.get(old_name)) is None:
            return
        was = old.signature
        related = was.modified_ns == signature.modified_ns or was.size < signature.size
        if related and old.read.length and file.starts_with(old.read):
            self._ledger.sources.copy_seen(old_name, source)
            self._ledger.rejections.move(old_name, source)
