"""Finds the item's id and text in the data that a tool keeps beside its answers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.field_names import find_field
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.items import flattened
from aldaemon.formats.fields.values import name_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Item
from aldaemon.tools.exports import ITEM_ID, item_id_in, other_fields

_SAMPLED = 200
# Label Studio keeps a task that was uploaded as plain text under this name.
UNNAMED_TEXT = "$undefined$"
_ADDRESS = re.compile(
    r"(?:/data/(?:upload|local-files)/|(?:s3|gs|azure-[a-z]+|file)://)[^\n]*"
    r"|(?:https?://|/storage-data/|/tasks/[0-9]+/)\S*"
    r"|[^\s/\\]*[/\\]\S*\.(?:txt|html?|xml|md|pdf)",
    re.IGNORECASE,
)


class ItemFields:
    """Decides from a source's first records which fields of the data hold the text.

    `answers` names fields that may hold answers, which are never guessed to be the text.
    """

    def __init__(
        self, data: Iterable[Mapping[str, Any]], options: ReadOptions, answers: Collection[str] = ()
    ) -> None:
        self._options = options
        fields: dict[str, None] = {"id": None}  # With an id, part of a joined text is not used.
        strings: set[str] = set()
        in_pool: Counter[str] = Counter()
        self._addresses_are_texts = False
        for one in map(flattened, islice(data, _SAMPLED)):
            fields |= dict.fromkeys(one)
            for name, value in one.items():
                if isinstance(value, str) and not self._is_id(name):
                    strings.add(name)
                    if self._holders(value):
                        in_pool[name] += 1
                        self._addresses_are_texts |= _is_address(value)
        self._strings = sorted(strings - {UNNAMED_TEXT, *answers})
        self._content = ContentFields(list(fields), options, cells=False)
        if not self._content.texts:
            most = max(in_pool.values(), default=0)
            likely = [name for name in in_pool if in_pool[name] == most] or self._strings
            self._content.texts = tuple(likely) if len(likely) == 1 else ()
        self.texts = self._content.texts

    def blank(self, data: Mapping[str, Any]) -> Annotation:
        """Return an annotation that names the item and has no answer yet."""
        fields = flattened(data)
        text = self._content.text_in(dict.fromkeys(self.texts) | fields)
        if text is None and isinstance(fields.get(UNNAMED_TEXT), str):
            text = fields[UNNAMED_TEXT]
        extra = other_fields(fields, self._options, (*self.texts, UNNAMED_TEXT))
        blank = Annotation(item_id_in(fields), text=text, extra=extra)
        if text is None and (blank.id is None or self._options.task == "spans"):
            if self.texts:
                raise BadRecord(f"the text, in {short_repr(self.texts[0])}, is missing or empty")
            raise BadRecord(
                f"it is unclear which of {short_repr(self._strings)} is the text; set columns.text"
            )
        return blank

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

    def _holders(self, text: str) -> list[Item]:
        known = self._options.known
        return known.with_content(Annotation(text=text)) if known and text.strip() else []

    def _is_id(self, name: str) -> bool:
        return bool(find_field([name], ITEM_ID, self._options.columns.id, "id"))


def _is_address(text: str) -> bool:
    return len(text) < 4096 and bool(_ADDRESS.fullmatch(text.strip()))
