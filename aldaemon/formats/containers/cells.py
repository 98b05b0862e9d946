"""Writes and reads the cells of a table so that a spreadsheet cannot change their values."""

import ast
import re
import warnings
from collections.abc import Sequence
from typing import Any

import msgspec

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.json_records import decoded
from aldaemon.labels import KnownLabels

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,10})")
_SIGNED_DECIMAL = re.compile(r"-[0-9]+(\.[0-9]+)?")
_WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
# A spreadsheet takes these for numbers, dates, times or truth values, and rewrites them.
_CONVERTED = re.compile(
    r"true|false|(?=.*\d)(?:[\d\s.,:/%$€£()+\-etz]|[ap]m"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+)++",
    re.IGNORECASE,
)
_SEPARATORS = re.compile(r"[;|\n]")
NO_ANSWER_APPLIES = "none"
# A batch's cell that starts with this stands in for a text, and must not be read as the text.
TOO_LONG_MARK = "[Too long for a cell"
SPREADSHEET_ERRORS = ("#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!")


def safe_cell(value: object) -> str:
    """Spell a value for CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    if value is None:
        return ""
    if not isinstance(value, str):
        return msgspec.json.encode(value).decode()
    runs = _FORMULA.match(value) and not _SIGNED_DECIMAL.fullmatch(value)
    return f"'{value}" if runs or unguarded(value) != value else value


def name_cell(name: str) -> str:
    """Spell an id or a label for CSV, so that it reads back as it is."""
    return f"'{name}" if _WHOLE_FLOAT.fullmatch(name) else safe_cell(name)


def id_cell(item_id: str) -> str:
    """Spell an id for a CSV file that a spreadsheet will open and save: 007 must not become 7."""
    converted = _CONVERTED.fullmatch(item_id) and not _PLAIN_NUMBER.fullmatch(item_id)
    return f"'{item_id}" if converted else safe_cell(item_id)


def unguarded(cell: str) -> str:
    """Remove the apostrophe that one of the functions above added."""
    if not cell.startswith("'"):
        return cell
    bare = cell.lstrip("'")
    return cell[1:] if _FORMULA.match(bare) or _CONVERTED.fullmatch(bare) else cell


def name_in_cell(cell: str) -> str:
    """Read an id or a label. Programs that hold numbers as floats write 7 as 7.0."""
    cell = cell.strip()
    if cell.endswith("0") and "." in cell and (whole := _WHOLE_FLOAT.fullmatch(cell)):
        return whole[1]
    return unguarded(cell) if cell.startswith("'") else cell


def list_in_cell(cell: str) -> list[Any] | None:
    """Return the list that a cell holds in JSON or Python syntax, or None if it holds none."""
    cell = cell.strip()
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        return list(decoded(cell))
    except BadRecord:
        if len(cell) > 100_000:
            return None
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(cell, mode="eval")
        # numpy prints no commas, and Python would join ['a' 'b'] into one string.
        if re.search(r"""['"]\s+['"]""", cell):
            return None
        value = decoded(msgspec.json.encode(ast.literal_eval(parsed)).decode())
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, BadRecord):
        return None
    return value if isinstance(value, list) else None


def says_none(cell: str) -> bool:
    return cell.strip().casefold() == NO_ANSWER_APPLIES


def labels_cell(labels: Sequence[str]) -> str:
    """Join labels with semicolons, or make a JSON list if that would not read back."""
    plain = "; ".join(labels) or NO_ANSWER_APPLIES
    simple = all(
        re.fullmatch(r"\w[^;|,\n]*", name) and name_in_cell(name) == name for name in labels
    )
    if simple and (not labels or plain.casefold() != NO_ANSWER_APPLIES):
        return plain
    return msgspec.json.encode(labels).decode()


def _split_at_commas(cell: str, declared: KnownLabels) -> list[str]:
    """Split at each comma that is not inside a declared label."""
    whole = sorted((one for one in declared.by_folded_name if "," in one), key=len, reverse=True)
    label = "|".join([*map(re.escape, whole), "[^,]*"])
    return re.findall(rf"\s*+({label})\s*+(?:,|$)", cell, re.IGNORECASE)


def labels_in_cell(cell: str, declared: KnownLabels) -> list[Any]:
    """Split a cell into labels."""
    cell = cell.strip()
    if declared.find(cell) is not None:
        return [cell]
    if says_none(cell):
        return []
    if (labels := list_in_cell(cell)) is not None:
        # A list gives its labels exactly, so protect them from the clean-up of typed labels.
        return [name_cell(label) if isinstance(label, str) else label for label in labels]
    if cell.startswith(("[", "{")):
        raise BadRecord(
            f'labels should be a list such as ["a", "b"] or a; b, got {short_repr(cell)}'
        )
    parts = _SEPARATORS.split(cell)
    if len(parts) == 1:
        parts = _split_at_commas(cell, declared)
    if not (labels := [part for part in parts if part.strip()]):
        raise BadRecord(f'{short_repr(cell)} names no label; write "none" if none applies')
    return labels
