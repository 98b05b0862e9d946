"""Annotations from files in `labelled/`, however and whenever they are written."""

import os
import stat
import time
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from aldaemon.errors import BadRecord
from aldaemon.formats.annotations import (
    is_annotation_file,
    is_ignored_quietly,
    read_annotation_file,
)
from aldaemon.ledger.sources import Bookmark, Signature
from aldaemon.limits import MAX_ANNOTATION_FILE_BYTES, MEBIBYTE
from aldaemon.records import Annotation, Rejection
from aldaemon.service.file_changes import FileChanges
from aldaemon.service.folder_watch import FolderWatch, signature_of
from aldaemon.service.intake import Intake, split
from aldaemon.service.matching import Matcher, chunks

# A file that has been still for this long is finished, so its last line needs no newline.
SETTLE_SECONDS = 3.0
_PREFIX = "labelled/"
_SECONDS_AT_ONCE = 0.5


class FolderInbox:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._context = intake, intake.context
        self._ledger = self._context.ledger
        self._watch = FolderWatch(self._context.project.labelled, self._context.wake)
        self._bookmarks = self._ledger.sources.bookmarks()
        self._known_inodes = {mark.signature.inode: name for name, mark in self._bookmarks.items()}
        self._unsettled: dict[Path, tuple[Signature, float]] = {}
        self._due: dict[Path, Signature] = {}
        self._has_scanned = False

    @property
    def has_backlog(self) -> bool:
        return bool(self._due) or not self._has_scanned

    def close(self) -> None:
        self._watch.close()

    def retry_rejected(self) -> None:
        """Read files with refused records again, for their item or label may be known by now."""
        for source in self._ledger.rejections.sources(_PREFIX):
            self._bookmarks.pop(source, None)
        self.scan_soon()

    def scan_soon(self) -> None:
        self._watch.scan_soon()
        self._has_scanned = False

    def step(self) -> None:
        self._find_changes()
        if not self._due:
            return
        deadline = time.monotonic() + _SECONDS_AT_ONCE
        done: dict[Path, Bookmark | None] = {}
        with self._ledger.db.transaction():
            self._matcher = Matcher(self._context)
            for path in sorted(self._due, key=lambda path: (self._due[path].modified_ns, path)):
                done[path] = self._read(path)
                if time.monotonic() > deadline:
                    break
        for path, bookmark in done.items():
            del self._due[path]
            if bookmark:
                self._bookmarks[self._source(path)] = bookmark
                self._known_inodes[bookmark.signature.inode] = self._source(path)
            if bookmark and bookmark.settled:
                self._unsettled.pop(path, None)
        self._context.wake()

    def _find_changes(self) -> None:
        touched = self._watch.touched()
        everything = self._watch.scan()
        found = dict(everything or {})
        for path in (*touched, *self._unsettled):
            try:
                found[path] = signature_of(path.lstat())
            except (FileNotFoundError, NotADirectoryError):
                self._unsettled.pop(path, None)
        for path, signature in found.items():
            mark = self._bookmarks.get(self._source(path))
            unchanged = mark is not None and mark.signature == signature
            if (mark and unchanged and mark.settled) or is_ignored_quietly(path):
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
        if everything is not None:
            self._forget_vanished({self._source(path) for path in everything})
            self._has_scanned = True

    def _forget_vanished(self, present: set[str]) -> None:
        """A deleted file's labels stay. Only the complaints about it go."""
        if gone := set(self._ledger.rejections.sources(_PREFIX)) - present:
            with self._ledger.db.transaction():
                for source in gone:
                    self._ledger.rejections.clear(source)

    def _is_settled(self, path: Path, signature: Signature) -> bool:
        known, since = self._unsettled.get(path, (None, 0.0))
        return known == signature and time.monotonic() - since >= SETTLE_SECONDS

    def _source(self, path: Path) -> str:
        name = str(path)[len(str(self._context.project.root)) + 1 :]
        return name.encode(errors="backslashreplace").decode()

    def _read(self, path: Path) -> Bookmark | None:
        source, signature = self._source(path), self._due[path]
        try:
            data = _contents(path, signature)
        except FileNotFoundError:
            return None
        except (OSError, BadRecord) as error:
            bookmark = Bookmark(signature, settled=self._is_settled(path, signature))
            if bookmark.settled:
                cause = error.strerror if isinstance(error, OSError) else error
                refusal = Rejection(0, f"cannot be read: {cause}")
                self._ledger.rejections.clear(source, self._intake.refusals.add(source, [refusal]))
            return bookmark
        if data is None:
            return None
        bookmark = self._take(path, data, Bookmark(signature, self._is_settled(path, signature)))
        self._ledger.sources.set_bookmark(source, bookmark)
        return bookmark

    def _take(self, path: Path, data: bytes, bookmark: Bookmark) -> Bookmark:
        source = self._source(path)
        self._inherit_if_renamed(source, bookmark.signature)
        earlier = self._bookmarks.get(source)
        start = lines = 0
        if earlier and earlier.length and _digest(data, earlier.length) == earlier.digest:
            start, lines = earlier.length, earlier.lines
        changes = FileChanges(self._ledger.sources, source, appended=start > 0)
        entries = read_annotation_file(
            path, data[start:], self._context.reading, settled=bookmark.settled
        )
        refused = self._take_entries(source, entries, changes, lines)
        self._ledger.rejections.clear(source, keep=refused, after_line=lines)
        whole_lines = data.rfind(b"\n") + 1
        in_lines = path.suffix.lower() == ".jsonl" and b"\0" not in data[:4]
        if changes.save() and in_lines and (whole_lines == len(data) or not bookmark.settled):
            bookmark.length, bookmark.digest = whole_lines, _digest(data, whole_lines)
            bookmark.lines = lines + data.count(b"\n", start)
        return bookmark

    def _take_entries(
        self,
        source: str,
        entries: Iterable[tuple[int, Annotation] | Rejection],
        changes: FileChanges,
        lines_before: int,
    ) -> set[bytes]:
        refused: set[bytes] = set()
        for chunk in chunks(entries):
            answers, rejections = split(self._matcher.match(chunk))
            for rejection in rejections:
                rejection.line += lines_before if rejection.line else 0
            self._intake.accept(source, changes.new_among(answers))
            refused |= self._intake.refusals.add(source, rejections)
            self._context.keep_alive()
        return refused

    def _inherit_if_renamed(self, source: str, signature: Signature) -> None:
        old_name = self._known_inodes.get(signature.inode, source)
        old = self._bookmarks.get(old_name)
        if old_name != source and old and old.signature.modified_ns == signature.modified_ns:
            self._ledger.sources.copy_seen(old_name, source)


def _contents(path: Path, signature: Signature) -> bytes | None:
    """The file's bytes, or None if it was changed other than by growing while they were read."""
    if not is_annotation_file(path):
        raise BadRecord("annotations are not read from this type of file")
    # Whoever may write here must not be able to point the daemon at other files, or block it.
    if not stat.S_ISREG(path.lstat().st_mode):
        raise BadRecord("it is a link or a special file; put the file itself here")
    if signature.size > MAX_ANNOTATION_FILE_BYTES:
        limit = MAX_ANNOTATION_FILE_BYTES // MEBIBYTE
        raise BadRecord(f"it is larger than the limit of {limit} MiB; split it")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        data = file.read(signature.size)
        if signature_of(os.fstat(file.fileno())) == signature:
            return data
        file.seek(0)
        return data if len(data) == signature.size and file.read(len(data)) == data else None


def _digest(data: bytes, length: int) -> bytes:
    return blake2b(memoryview(data)[:length], digest_size=16).digest()
