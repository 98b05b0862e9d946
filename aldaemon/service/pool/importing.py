"""Reading files of items into the ledger in short steps, so that the daemon stays responsive."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError, short_repr
from aldaemon.formats.containers import in_portions
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import Entry, checked, options_for_file, read_pool, rejected_item
from aldaemon.identity import ShapeCheck, stable_id
from aldaemon.ledger import Ledger
from aldaemon.records import Rejection
from aldaemon.service.pool.revision import PoolRevision
from aldaemon.service.rejections import RejectionReporter

_FEWEST_SECONDS, _MOST_SECONDS = 2.0, 15.0
_CHUNK_BYTES = 48 * MEBIBYTE


class ItemFile(NamedTuple):
    path: Path
    source: str  # its name as the user knows it
    role: Literal["pool", "added", "confidence"]
    finish: Callable[["PoolImport"], None]  # runs in the import's last transaction


class PoolImport:
    """One file's import. If it is cut short, doing it again finishes it."""

    def __init__(
        self, settings: Settings, ledger: Ledger, rejections: RejectionReporter, file: ItemFile
    ) -> None:
        """Make it inside the import's first transaction."""
        self._ledger, self._rejections = ledger, rejections
        self._path, self._source, self._in_pool = file.path, file.source, file.role != "confidence"
        self._options = ReadOptions.of(settings, known=ledger.items)
        self._revision = PoolRevision(settings, ledger, file.path) if file.role == "pool" else None
        self._chunks = in_portions(self._entries(), _weight, _CHUNK_BYTES)
        self._rejected: set[bytes] = set()
        self._started = time.monotonic()
        self.read = self.added = 0
        self.rows: set[int] = set()  # of a file that is not for the pool

    def advance(self, keep_alive: Callable[[], None]) -> bool:
        """Go on inside the caller's transaction, and tell whether the file is finished."""
        # Each commit rewrites much of the index, so a long import commits less and less often.
        now = time.monotonic()
        deadline = now + min(max((now - self._started) / 2, _FEWEST_SECONDS), _MOST_SECONDS)
        if not self.read:
            self._ledger.ambiguous_ids.start_reading(self._source)
        for chunk in self._chunks:
            self._store(chunk)
            keep_alive()
            if time.monotonic() > deadline:
                return False
        if self._revision:
            self._rejected |= self._rejections.add(self._source, self._revision.finish())
        self._ledger.rejections.clear(self._source, keep=self._rejected)
        seconds = round(time.monotonic() - self._started, 3)
        self._ledger.log_after_commit(
            "items_read", source=self._source, count=self.read, new=self.added, seconds=seconds
        )
        return True

    def _entries(self) -> Iterator[Entry]:
        try:
            options = self._options
            if self._revision is None:  # only the pool file itself must have the named columns
                options = options_for_file(self._path, options)
            yield from checked(
                read_pool(self._path, options), ShapeCheck(self._ledger.items.first())
            )
        except AldaemonError as error:
            if not (self._in_pool or self._ledger.progress.state().round):
                raise
            yield Rejection(0, str(error))

    def _store(self, chunk: list[Entry]) -> None:
        rejections = [entry for entry in chunk if isinstance(entry, Rejection)]
        lines = [entry[0] for entry in chunk if isinstance(entry, tuple)]
        items = [entry[1] for entry in chunk if isinstance(entry, tuple)]
        if self._revision:
            self._revision.before_storing(lines, items)
        added = self._ledger.items.add(items, in_pool=self._in_pool)
        if self._revision:
            self._revision.after_storing(lines, items, added)
        self.read, self.added = self.read + len(items), self.added + added.rows
        clashing = [items[position] for position in added.clashes]
        if self._in_pool:
            self._ledger.ambiguous_ids.note_repeated((item.id for item in clashing), self._source)
            for position, item in zip(added.clashes, clashing, strict=True):
                cause = (
                    f"the id {short_repr(item.id)} keeps the text that it first came with; give "
                    "this one another id, or start a new project"
                )
                rejections.append(rejected_item(lines[position], item, cause))
        else:
            # Such a file is often numbered from 1, as the pool is.
            for item in clashing:
                item.id = stable_id(item)
            self._ledger.items.add(clashing, in_pool=False)
            self.rows.update(
                one.row for one in self._ledger.items.by_id(i.id for i in items).values()
            )
        self._rejected |= self._rejections.add(self._source, rejections)


def _weight(entry: Entry) -> int:
    """Roughly the bytes that it takes in memory while it is stored."""
    if isinstance(entry, Rejection):
        return 1000 + 2 * len(entry.record)
    item = entry[1]
    content = 3 * len(item.text or "") + 80 * len(item.vector or item.tokens or ())
    return 1000 + content + (4 * len(msgspec.json.encode(item.extra)) if item.extra else 0)
