"""Writes a batch as an Excel workbook for annotators to fill in."""

import io
import re
from collections.abc import Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet

from aldaemon.formats.containers.cells import name_cell, name_in_cell, safe_cell, unguarded
from aldaemon.formats.options import ReadOptions
from aldaemon.records import TaskName

# The columns are id, text, suggestion, answer, skip and confidence.
_WIDTHS = (14, 80, 24, 24, 7, 12)
_ANSWER, _SKIP = "D", "E"
_CELL_LENGTH = 32_767  # Excel counts UTF-16 units.
_CUT = " [... cut here]"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_HINTS: dict[TaskName, str] = {
    "single-label": "Give one label. An empty cell is not an answer, whatever the suggestion.",
    "multi-label": "Give every label that applies, with ; between them, or write: none",
    "spans": (
        "Give each span as LABEL: its words, with ; between them, or write: none. For the second "
        "of two equal phrases, write: LOC: Lyon #2"
    ),
}

_WRAPPED = Alignment(wrap_text=True, vertical="top")
_TO_FILL_IN = PatternFill("solid", start_color="FFF9DB")
_HEADING = PatternFill("solid", start_color="E3E8EE")
_BOLD = Font(bold=True)


def batch_workbook(names: list[str], rows: Sequence[list[Any]], options: ReadOptions) -> bytes:
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title = "batch"
    sheet.freeze_panes = "A2"
    for number in range(1, len(names) + 1):
        width = _WIDTHS[number - 1] if number <= len(_WIDTHS) else 18
        sheet.column_dimensions[get_column_letter(number)].width = width
    sheet.append([_cell(sheet, name) for name in names])
    for heading in sheet[1]:
        heading.font, heading.fill = _BOLD, _HEADING
    for item_id, text, *others in rows:
        text = safe_cell(text) if isinstance(text, str) and unguarded(text) != text else text
        cells = [_cell(sheet, value) for value in (_exact(item_id), text, *others)]
        cells[1].alignment = cells[2].alignment = cells[3].alignment = _WRAPPED
        cells[3].fill = cells[4].fill = _TO_FILL_IN
        sheet.append(cells)
    _guide_answers(book, options, last_row=max(len(rows), 1) + 1)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def fits_a_cell(text: str) -> bool:
    """Whether the text fits, with room for the apostrophe that may go before it."""
    return len(text.encode("utf-16-le")) < 2 * _CELL_LENGTH


def _cut(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _CELL_LENGTH:
        return text
    return units[: 2 * (_CELL_LENGTH - len(_CUT))].decode("utf-16-le", "ignore") + _CUT


def _exact(name: str) -> str:
    return name if name_in_cell(name) == name else name_cell(name)


def _cell(sheet: Worksheet, value: object) -> Cell:
    """Make a cell in which text stays text, even when someone edits it."""
    cell = Cell(sheet, row=1, column=1)  # It gets its real place when its row is appended.
    if isinstance(value, float) or (type(value) is int and abs(value) < 10**15):
        cell.value = value
        return cell
    cell.number_format = "@"
    if value is not None:
        text = value if isinstance(value, str) else safe_cell(value)
        # Each replacement is as long as what it replaces, so span offsets stay valid.
        cell.value = _NOT_IN_XML.sub("\ufffd", _cut(text))
        cell.data_type = "s"
        cell.quotePrefix = True
    return cell


def _guide_answers(book: Workbook, options: ReadOptions, last_row: int) -> None:
    """Give the answer's cells a hint, and a drop-down list where the labels are declared."""
    answers = DataValidation(allow_blank=True, showInputMessage=True, prompt=_HINTS[options.task])
    if options.labels and options.task != "spans":
        # A list written into the rule could hold neither commas nor many labels.
        choices = book.create_sheet("choices")
        choices.sheet_state = "hidden"
        for label in options.labels:
            choices.append([_cell(choices, label)])
        answers.type = "list"
        answers.formula1 = f"choices!$A$1:$A${len(options.labels)}"
        answers.showErrorMessage = options.task == "single-label"
    skips = DataValidation(
        "list",
        '"x"',
        allow_blank=True,
        showInputMessage=True,
        prompt="Put an x here to leave this item out.",
    )
    for column, rule in ((_ANSWER, answers), (_SKIP, skips)):
        rule.add(f"{column}2:{column}{last_row}")
        book.worksheets[0].add_data_validation(rule)
