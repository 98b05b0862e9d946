"""Finds the item's id and text in the data that a tool keeps beside its answers."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.field_names import find_field
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.items import flattened
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Item
from aldaemon.tools.exports import ITEM_ID, item_id_in, other_fields

_SAMPLED = 200


class ItemFields:
    """Decides from a source's first records which fields of the data hold the text.

    `answers` names fields that may hold answers, which are never guessed to be the text.
    """

    # A tool may keep the text under a name of its own when it was not given one.
    unnamed: tuple[str, ...] = ()

    def __init__(
        self, data: Iterable[Mapping[str, Any]], options: ReadOptions, answers: Collection[str] = ()
    ) -> None:
        self._options = options
        fields: dict[str, None] = {"id": None}  # With an id, part of a joined text is not used.
        strings: set[str] = set()
        in_pool: Counter[str] = Counter()
        self._pool_texts: list[str] = []
        for one in map(flattened, islice(data, _SAMPLED)):
            fields |= dict.fromkeys(one)
            for name, value in one.items():
                if isinstance(value, str) and not self._is_id(name):
                    strings.add(name)
                    if self._holders(value):
                        in_pool[name] += 1
                        self._pool_texts.append(value)
        self._strings = sorted(strings - {*self.unnamed, *answers})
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
        if text is None:
            text = next((fields[n] for n in self.unnamed if isinstance(fields.get(n), str)), None)
        extra = other_fields(fields, self._options, (*self.texts, *self.unnamed))
        blank = Annotation(item_id_in(fields), text=text, extra=extra)
        if text is None and (blank.id is None or self._options.task == "spans"):
            if self.texts:
                raise BadRecord(f"the text, in {short_repr(self.texts[0])}, is missing or empty")
            raise BadRecord(
                f"it is unclear which of {short_repr(self._strings)} is the text; set columns.text"
            )
        return blank

    def _holders(self, text: str) -> list[Item]:
        known = self._options.known
        return known.with_content(Annotation(text=text)) if known and text.strip() else []

    def _is_id(self, name: str) -> bool:
        return bool(find_field([name], ITEM_ID, self._options.columns.id, "id"))
