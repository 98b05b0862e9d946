"""Finds an item's content in a record, in the same way for pools and for annotations."""

from collections.abc import Mapping, Sequence
from typing import Any

from aldaemon.errors import BadRecord
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.cells import TOO_LONG_MARK
from aldaemon.formats.containers.field_names import ABSTRACTS, TITLES, find_field
from aldaemon.formats.fields.values import text_of, vector_of, words_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Item


class ContentFields:
    """Finds the text, tokens or vector in records that have these fields.

    A vector wins over a text, and so do tokens in a span task, unless the field merely has that
    name, as a count of tokens might. A text may be joined from several fields, and a pool's record
    may leave some of them out.
    """

    def __init__(
        self, fields: Sequence[str], options: ReadOptions, cells: bool, *, of_pool: bool = False
    ) -> None:
        self.texts = _text_fields(fields, options, cells, of_pool)
        self._tokens = find_field(fields, "tokens")
        self._pos = find_field(fields, "pos")
        self._vector = find_field(fields, "vector")
        if self.texts and (options.task != "spans" or options.columns.texts):
            self._tokens = None
        if self.texts and (options.task == "spans" or options.ignore_vectors):
            self._vector = None
        self._cells = cells
        self.text_alone = not (self._tokens or self._vector)

    def fill(self, target: Item | Annotation, record: Record) -> tuple[str, ...]:
        """Copy the record's content to the target, and return the fields that it came from."""
        if self._vector and self._holds_list(record, self._vector):
            target.vector = vector_of(record[self._vector], self._cells)
            return (self._vector,)
        if self._tokens and self._holds_list(record, self._tokens):
            target.tokens = words_of(record[self._tokens], "tokens", self._cells)
            if not self._pos or record[self._pos] in (None, ""):
                return (self._tokens,)
            target.pos = words_of(record[self._pos], "pos", self._cells)
            if len(target.pos) != len(target.tokens):
                raise BadRecord(f"there are {len(target.tokens)} tokens but {len(target.pos)} pos")
            return (self._tokens, self._pos)
        text = self.text_in(record)
        if text is not None and not (self._cells and text.startswith(TOO_LONG_MARK)):
            target.text = text
            return self.texts
        return ()

    def text_in(self, record: Mapping[str, Any]) -> str | None:
        if len(self.texts) == 1:
            return text_of(record[self.texts[0]])
        parts = (text_of(record[field]) for field in self.texts)
        return "\n\n".join(part.strip() for part in parts if part) or None

    def _holds_list(self, record: Record, field: str) -> bool:
        value = record[field]
        if not self.texts:
            return value not in (None, "")
        if isinstance(value, list):
            return bool(value) and not isinstance(value[0], dict)
        return self._cells and isinstance(value, str) and value.startswith("[")


def _text_fields(
    fields: Sequence[str], options: ReadOptions, cells: bool, of_pool: bool
) -> tuple[str, ...]:
    plain = find_field(fields, "text")
    parts = [find_field(fields, name) for name in options.columns.texts]
    others = ("tokens",) if options.ignore_vectors else ("tokens", "vector")
    if not (parts or plain or find_field(fields, *others)):
        parts = [find_field(fields, *TITLES), find_field(fields, *ABSTRACTS)]
    found = tuple(dict.fromkeys(filter(None, parts)))
    if found and (all(parts) or of_pool):
        return found
    if plain:
        return (plain,)
    # If an annotation has an id and only the title, the title must not be taken as the text.
    return () if cells or find_field(fields, options.columns.id, "id", "item_id") else found
