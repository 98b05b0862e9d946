"""Chooses which of an item's fields are sent to a tool. Its other fields may be private."""

from collections.abc import Mapping
from typing import Any

from aldaemon.config.sections import Columns
from aldaemon.errors import short_repr
from aldaemon.formats.containers.field_names import find_field
from aldaemon.records import Item


def value_at(data: object, path: str) -> Any:
    """Return the field of that name, or else the nested one that its dots lead to, or None."""
    if not isinstance(data, Mapping):
        return None
    first, dot, rest = path.partition(".")
    return data.get(path, value_at(data.get(first), rest) if dot else None)


def outgoing_fields(item: Item, shows: Mapping[str, bool], columns: Columns) -> dict[str, Any]:
    """Return the item's fields that the tool's page shows or that `columns.show` names."""
    record = item.record()
    if columns.id:
        record.setdefault(columns.id, item.id)
    if len(columns.texts) == 1:
        record.setdefault(columns.texts[0], item.display_text)
    fields = {}
    for name in (*shows, *columns.show):
        column = name if name in record else find_field(record, name)
        value = record[column] if column else value_at(record, name)
        if column or value is not None:
            fields[name] = "" if value is None else value  # None stands for an empty cell.
    return fields


def missing_fields(fields: Mapping[str, Any], shows: Mapping[str, bool]) -> list[str]:
    return [name for name, needed in shows.items() if needed and name not in fields]


def explain_missing(names: list[str], holder: str) -> str:
    return (
        f"the tool's page shows {short_repr(names)}, which {holder} lacks: take the field off the "
        "page, or use a pool that has that column and does not join it into the text"
    )
