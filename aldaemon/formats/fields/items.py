"""Turns a record of a pool into an item."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from aldaemon.config.limits import MAX_ID_LENGTH
from aldaemon.errors import BadRecord
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.field_names import (
    OUR_FIELDS,
    Header,
    find_field,
    listed,
    set_aside,
)
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.values import name_in
from aldaemon.formats.options import ReadOptions
from aldaemon.identity import content_digest, stable_id
from aldaemon.records import Item

# This matches the path of a picture, or of a text that the tool fetches.
_PATH = re.compile(r"[\w:.-]*/[!-~]*", re.ASCII)


def task_data(record: Record, options: ReadOptions) -> Record:
    """Return the `data` of a record that wraps its fields, as a Label Studio task does."""
    if not isinstance(data := record.get("data"), dict):
        return record
    usual = Header.of_pool(options.columns)
    if usual.score(record) or "text" in record:
        return record
    fields: Record = {name: value for name, value in data.items() if isinstance(value, list)}
    fields |= flattened(data)
    texts = [name for name in fields if isinstance(fields[name], str) and name not in OUR_FIELDS]
    is_unnamed = len(texts) == 1 and not (options.columns.texts or usual.score(fields))
    if is_unnamed and not _PATH.fullmatch(fields[texts[0]]):
        fields["text"] = fields.pop(texts[0])
    if work := record.get("annotations") or record.get("completions"):
        fields["annotations"] = len(work) if isinstance(work, list) else work
    return fields


class PoolFields:
    """Makes items from records that have these fields."""

    def __init__(
        self,
        fields: Sequence[str],
        options: ReadOptions,
        cells: bool,
        shares_item_ids: Callable[[], bool] = lambda: False,
    ) -> None:
        self._cells, self._known = cells, options.known
        self._id = find_field(fields, options.columns.id, "id")
        self._shared_id = None
        if not self._id and (item_id := find_field(fields, "item_id")):
            self._id, self._shared_id = (None, item_id) if shares_item_ids() else (item_id, None)
        self._content = ContentFields(fields, options, cells, of_pool=True)
        texts = self._content.texts
        self._text = texts[0] if len(texts) == 1 and self._content.text_alone else None
        self._others = [field for field in fields if field not in (self._id, self._text)]
        # Item.record() writes the other fields beside these two, so their names must differ.
        self._renamed = {
            name: set_aside(name, fields)
            for name, sources in (("id", (self._id,)), ("text", texts))
            if name in fields and name not in sources
        }

    def item(self, record: Record) -> Item:
        name = record[self._id] if self._id else ""
        if (
            type(name) is str
            and len(name) <= MAX_ID_LENGTH
            and (name[:1].isalpha() or name.isdigit())
        ):
            name = name.rstrip()  # This is a fast path for most ids.
        elif name != "":
            name = name_in(name, "id", self._cells)
        item = Item(name)
        if self._others:
            item.extra = {field: record[field] for field in self._others}
        text = record[self._text] if self._text else None
        if type(text) is str and text and not text.isspace():
            item.text = text
        else:
            self._fill(item, record)
        for field, new_name in self._renamed.items():
            item.extra[new_name] = item.extra.pop(field)
        if not name:
            item.id = self._earlier_id(item) or stable_id(item)
        return item

    def _earlier_id(self, item: Item) -> str | None:
        """An item that was first imported under its `item_id` keeps that id."""
        if not (self._shared_id and self._known):
            return None
        with suppress(BadRecord):
            name = name_in(item.extra[self._shared_id], "id", self._cells)
            held = self._known.with_id(name)
            if held and content_digest(held) == content_digest(item):
                return name
        return None

    def _fill(self, item: Item, record: Record) -> None:
        if not (used := self._content.fill(item, record)):
            if self._content.texts:
                raise BadRecord("the text is empty")
            raise BadRecord(
                f"the record has no text, tokens or vector (the fields are {listed(record)})"
            )
        for field in used:
            item.extra.pop(field, None)


def flattened(data: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values that are not lists, with names such as `doc.body` for nested ones."""
    flat: dict[str, Any] = {}
    for name, value in data.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        elif not isinstance(value, list):
            flat[prefix + name] = value
    return flat
