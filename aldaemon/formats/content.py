"""Finding an item's content in a record, the same way for pools and annotations."""

from collections.abc import Sequence

from aldaemon.errors import BadRecord
from aldaemon.formats.names import find_field
from aldaemon.formats.reading import Reading
from aldaemon.formats.sources import Record
from aldaemon.formats.values import text_of, vector_of, words_of
from aldaemon.records import Annotation, Item


class ContentFields:
    """The fields that may hold the content, for records that have these fields.

    Beside a text, a vector wins, and so do tokens in a span task. Fields that merely have those
    names, such as a count of tokens, do not.
    """

    def __init__(self, fields: Sequence[str], reading: Reading, cells: bool) -> None:
        self.text = find_field(fields, reading.columns.text, "text")
        self._tokens = find_field(fields, "tokens")
        self._pos = find_field(fields, "pos")
        self._vector = find_field(fields, "vector")
        if self.text and (reading.task != "spans" or reading.columns.text):
            self._tokens = None
        if self.text and (reading.task == "spans" or reading.ignore_vectors):
            self._vector = None
        self._cells = cells
        self.text_alone = not (self._tokens or self._vector)

    def fill(self, target: Item | Annotation, record: Record) -> tuple[str, ...]:
        """Give the target the record's content, and name the fields that it came from."""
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
        if self.text and (text := text_of(record[self.text])) is not None:
            target.text = text
            return (self.text,)
        return ()

    def _holds_list(self, record: Record, field: str) -> bool:
        value = record[field]
        if not self.text:
            return value not in (None, "")
        if isinstance(value, list):
            return bool(value) and not isinstance(value[0], dict)
        return self._cells and isinstance(value, str) and value.startswith("[")
