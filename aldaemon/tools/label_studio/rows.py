"""Reads Label Studio's flat rows (JSON-MIN and CSV), which mix a task's data with its answers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.cells import name_in_cell
from aldaemon.formats.containers.field_names import find_field
from aldaemon.formats.containers.json_records import decoded
from aldaemon.formats.fields.values import name_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Item
from aldaemon.tools.exports import ITEM_ID, REVIEW_ROUND, shaped
from aldaemon.tools.label_studio.results import Result, Work
from aldaemon.tools.label_studio.task_fields import TaskFields

MARKS = frozenset(("annotation_id", "annotator", "created_at", "updated_at"))
BOOKKEEPING = MARKS | {"id", "lead_time", "agreement", "history", ITEM_ID, REVIEW_ROUND}
# In CSV, newer versions keep a data field under this prefix if an answer has the same name.
_DISPLACED = "_data_"
_FULL_EXPORT = "export as JSON, which keeps the answers apart from the data"


class Rows:
    """Tells answer columns from data columns, by their position and by the pool's values."""

    def __init__(self, rows: Callable[[], Iterable[Record]], options: ReadOptions) -> None:
        self._options = options
        placed = {name for row in islice(rows(), 200) for name in _after_the_id(row) or ()}
        self._fields = TaskFields(
            map(_data, rows()), options, {*placed, options.columns.label or ""}
        )
        self._of_the_pool: set[str] = set()
        self._answers: set[str] = set()
        unsure: set[str] = set()  # These were seen only with items that are not in the pool.
        for row in rows():
            with suppress(BadRecord):
                items = self._fields.items(self._fields.blank(_data(row)))
                (self._answers if items else unsure).update(self._answers_in(row, items))
        self._answers |= unsure - self._of_the_pool

    def _answers_in(self, row: Record, items: list[Item]) -> Iterator[str]:
        placed = _after_the_id(row)
        for name, cell in row.items():
            if cell in (None, "") or not self._may_be_an_answer(name):
                continue
            if own := _pools_values(name, items):
                self._of_the_pool.add(name)
            is_answer = _comparable(cell) not in own if own else placed is None or name in placed
            if is_answer or find_field([name], self._options.columns.label):
                yield name

    def _may_be_an_answer(self, name: str) -> bool:
        if name in BOOKKEEPING or name.startswith(_DISPLACED):
            return False
        holds_text = any(name in (text, text.partition(".")[0]) for text in self._fields.texts)
        return not (holds_text or find_field([name], self._options.columns.id))

    def works(self, row: Record) -> Iterator[tuple[Annotation, Work]]:
        """Yield the row's item and annotation, in the form that a task would hold them."""
        number = name_of(row.get("annotation_id"), "annotation_id")
        if not number:
            return
        if not name_in_cell(number).isdecimal():
            raise BadRecord(f"annotation_id should be a number, got {short_repr(number)}")
        if not (names := self._answers):
            raise BadRecord(f"no column of this file is known to hold answers; {_FULL_EXPORT}")
        data = {name: value for name, value in _data(row).items() if name not in names}
        results = [
            Result(name, None, one) for name in row if name in names for one in _values(row[name])
        ]
        user = name_in_cell(name_of(row.get("annotator"), "annotator"))
        at = shaped(row.get("updated_at") or row.get("created_at") or "", str, "time")
        yield (
            self._fields.without_address(self._fields.blank(data)),
            Work(results, user, updated_at=at),
        )

    def check_is_answer(self, row: Record, blank: Annotation, control: str) -> None:
        """An answer overwrites data of the same name, but the data stays if nothing was chosen."""
        if row.get(control) in (None, "") or row.get(_DISPLACED + control) not in (None, ""):
            return
        own = _pools_values(control, self._fields.items(blank))
        placed = _after_the_id(row)
        if _comparable(row[control]) in own or not (own or placed is None or control in placed):
            raise BadRecord(
                f"the task's data has a field {short_repr(control)} too, so "
                f"{short_repr(row[control])} may be its value and not an answer; {_FULL_EXPORT}"
            )


def _after_the_id(row: Record) -> list[str] | None:
    """JSON-MIN puts the answers between `id` and `annotator`. CSV does not, and gives None."""
    keys = list(row)
    if type(row.get("id")) is not int or "annotator" not in row:
        return None
    start, end = keys.index("id"), keys.index("annotator")
    return keys[start + 1 : end] if start < end and "annotation_id" in keys[end:] else None


def _data(row: Record) -> Record:
    data = {name: _unpacked(cell) for name, cell in row.items() if name not in BOOKKEEPING}
    return data | {ITEM_ID: row.get(ITEM_ID)}


def _unpacked(cell: Any) -> Any:
    """CSV spells lists and objects as JSON."""
    if isinstance(cell, str) and cell.startswith(('{"', "[{", '["')):
        with suppress(BadRecord):
            return decoded(cell)
    return cell


def _comparable(value: Any) -> str:
    return name_in_cell(" ".join(str(_unpacked(value)).split())).casefold()


def _pools_values(name: str, items: list[Item]) -> set[str]:
    fields = ((item, find_field(item.extra, name)) for item in items)
    return {_comparable(item.extra[field]) for item, field in fields if field}


def _values(cell: Any) -> list[dict[str, Any]]:
    """Give a cell the form that its results have in a task."""
    value = _unpacked(cell)
    if value in (None, ""):
        return []
    if isinstance(value, str) and value.startswith(('{"', "[{")):
        raise BadRecord(f"the answer {short_repr(cell)} is not valid JSON")
    if isinstance(value, str | int | float):
        return [{"choices": [name_of(value, "a label")]}]
    # A list of bare choices belongs to several regions, and not to the whole item.
    parts = value if isinstance(value, list) else [value]
    return [part if isinstance(part, dict) else {"start": None} for part in parts]
