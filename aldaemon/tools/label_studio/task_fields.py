"""Finds the item in a task's data, where Label Studio may hold an address in place of the text."""

import re
from functools import cached_property

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.field_names import find_field
from aldaemon.formats.fields.values import name_of
from aldaemon.records import Annotation, Item
from aldaemon.tools.item_fields import ItemFields

# Label Studio keeps a task that was uploaded as plain text under this name.
UNNAMED_TEXT = "$undefined$"
_ADDRESS = re.compile(
    r"(?:/data/(?:upload|local-files)/|(?:s3|gs|azure-[a-z]+|file)://)[^\n]*"
    r"|(?:https?://|/storage-data/|/tasks/[0-9]+/)\S*"
    r"|[^\s/\\]*[/\\]\S*\.(?:txt|html?|xml|md|pdf)",
    re.IGNORECASE,
)


class TaskFields(ItemFields):
    unnamed = (UNNAMED_TEXT,)

    @cached_property
    def _addresses_are_texts(self) -> bool:
        return any(map(_is_address, self._pool_texts))

    def without_address(self, blank: Annotation) -> Annotation:
        """If the tool fetched the text from an address, only an id can identify the item."""
        text = blank.text or ""
        if self._addresses_are_texts or not _is_address(text) or self._holders(text):
            return blank
        field = find_field(blank.extra, self._options.columns.id, "id")
        own = name_of(blank.extra[field], "id") if field else None
        if not (name := blank.id or own):
            raise BadRecord(
                f"the task's text is an address, {short_repr(text)}, and not the text itself; "
                "give each task the pool's id as item_id"
            )
        item = self._options.known.with_id(name) if self._options.known else None
        if not (item and _is_address(item.display_text)):
            blank.id, blank.text = name, None
        return blank

    def items(self, blank: Annotation) -> list[Item]:
        """Return the project's items that this annotation may refer to."""
        known = self._options.known
        named = known.with_id(blank.id) if known and blank.id else None
        holders = self._holders(blank.text or "")
        return [named] if named and (named in holders or not holders) else holders


def _is_address(text: str) -> bool:
    return len(text) < 4096 and bool(_ADDRESS.fullmatch(text.strip()))
