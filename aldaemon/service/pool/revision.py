"""What a new version of the pool file changes: its last row, its ids or the answers it holds."""

from pathlib import Path

import numpy as np

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.settings import Settings
from aldaemon.formats.containers.file_kinds import is_gzipped, kind_of
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pool_answers import answer_field
from aldaemon.identity import is_exactly_the_same, letters, looks_the_same, stable_id
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.facts import PoolRow
from aldaemon.ledger.items import Added, StoredItem
from aldaemon.records import Item, Rejection

# In other kinds of file, half a record cannot pass for a whole one.
_ENDS_OF_A_RECORD = {
    **dict.fromkeys(("csv", "tsv", "txt"), (b"\n", b"\r", b"\n\0")),
    "conll": (b"\n\n", b"\n\r\n"),
}


def how_read(settings: Settings) -> str:
    return fingerprint(settings.columns.id, settings.columns.texts, settings.files.encoding)


class PoolRevision:
    """Serves one import of the pool file."""

    def __init__(self, settings: Settings, ledger: Ledger, path: Path) -> None:
        self._settings, self._ledger, self._path = settings, ledger, path
        self._options = ReadOptions.of(settings, known=ledger.items)
        self._size = _size(path)
        self._unfinished = self._ledger.facts.unfinished_pool_row
        self._cut: StoredItem | None = None
        self._last: PoolRow | None = None
        # Other settings give other texts from the same file, which is not a renumbering.
        self._how_read = how_read(settings)
        self._is_read_alike = self._ledger.facts.pool_read_as in (None, self._how_read)
        self._is_met = np.zeros(self._ledger.items.last_number() + 1, bool)  # by item
        self._renumbered = self._first_line = self._clashes = 0
        self._ledger.ambiguous_ids.forget_meanings()
        self._ledger.pool_answers.clear()

    def before_storing(self, lines: list[int], items: list[Item]) -> None:
        if self._unfinished and self._unfinished.line in lines:
            cut = self._ledger.items.by_id([self._unfinished.id]).get(self._unfinished.id)
            item = items[lines.index(self._unfinished.line)]
            if cut and _completes(item, cut.item):
                self._ledger.items.withdraw(cut)
                self._cut = cut
            elif cut and item.id == cut.item.id and is_exactly_the_same(item, cut.item):
                self._ledger.items.rewrite(cut.number, item)  # it was cut in a later column

    def after_storing(self, lines: list[int], items: list[Item], added: Added) -> None:
        """Take out of the clashes the ids that the file has given to other texts."""
        if self._cut and self._unfinished:
            self._move_answers(self._cut, items[lines.index(self._unfinished.line)])
        if items:
            is_stored = len(items) - 1 not in added.clashes[-1:]
            self._last = PoolRow(lines[-1], items[-1].id) if is_stored else None
        met = np.delete(np.array(added.numbers, np.int64), added.clashes)
        self._is_met[met[met < len(self._is_met)]] = True
        self._note_answers(items, added)
        self._clashes += len(added.clashes)
        added.clashes = [
            at for at in added.clashes if not self._renumber(lines[at], items[at], at, added)
        ]

    def finish(self) -> list[Rejection]:
        facts = self._ledger.facts
        if self._last and self._may_be_cut_short():
            facts.unfinished_pool_row = self._last
        else:
            facts.unfinished_pool_row = None
        if self._is_read_alike or not self._clashes:
            facts.pool_read_as = self._how_read
        cause = (
            f"{self._renumbered:,} of the file's ids, from this line on, have named other texts "
            "before. The old and the new texts are all in the pool, and go out under ids made from "
            "their content; an answer that uses one of these ids must give the text too"
        )
        return [Rejection(self._first_line, cause)] if self._renumbered else []

    def _note_answers(self, items: list[Item], added: Added) -> None:
        clashes = set(added.clashes)
        fields = {
            added.numbers[at]: field
            for at, item in enumerate(items)
            if item.extra and at not in clashes and (field := answer_field(item, self._options))
        }
        if fields:
            self._ledger.pool_answers.add(fields, min(fields.values()), self._settings.pool)

    def _renumber(self, line: int, item: Item, position: int, added: Added) -> bool:
        """False for an id that this version of the file has used already."""
        number, items = added.numbers[position], self._ledger.items
        if not self._is_read_alike or number >= len(self._is_met) or self._is_met[number]:
            return False
        self._is_met[number] = True
        if not (rows := items.rows_with(item)):
            stored, gained = items.under_stable_id(item, in_pool=True)
            rows, added.rows = [stored.row], added.rows + gained
        self._ledger.ambiguous_ids.note_renumbered(item.id, rows[0])
        self._renumbered, self._first_line = self._renumbered + 1, self._first_line or line
        return True

    def _move_answers(self, cut: StoredItem, item: Item) -> None:
        """Spans stay with the text that was read, since they say nothing of the rest."""
        whole, self._cut = self._ledger.items.by_id([item.id])[item.id], None
        if self._settings.task != "spans" and looks_the_same(whole.item, item):
            self._ledger.labels.move(
                cut.number, whole.number, whole.row, task_for(self._settings).vote
            )

    def _may_be_cut_short(self) -> bool:
        ends = _ENDS_OF_A_RECORD.get(kind_of(self._path) or "")
        if ends is None or is_gzipped(self._path) or not self._path.is_file():
            return False
        with self._path.open("rb") as file:
            file.seek(max(self._size - 4, 0))
            return _size(self._path) != self._size or not file.read(4).endswith(ends)


def _completes(item: Item, cut: Item) -> bool:
    if looks_the_same(item, cut) or cut.id not in (item.id, stable_id(cut)):
        return False
    if item.vector is not None:
        return item.vector[:-1] == (cut.vector or [])[:-1]
    return letters(item.display_text).startswith(letters(cut.display_text))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
