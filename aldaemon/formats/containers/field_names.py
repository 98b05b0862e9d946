"""Finds a record's fields and a table's header by their names."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from aldaemon.config.limits import MAX_COLUMNS
from aldaemon.config.sections import Columns
from aldaemon.errors import BadRecord, short_repr

CONTENT = ("text", "tokens", "vector")
ANSWERS = ("label", "labels", "spans", "tags")
ANNOTATION_FIELDS = (*ANSWERS, "skip", "retract", "annotator", "at", "item_id")
BATCH_FIELDS = ("suggestion", "confidence")
OUR_FIELDS = frozenset(("id", "pos", *CONTENT, *ANNOTATION_FIELDS, *BATCH_FIELDS))
# Bibliographic databases and reference managers use these names for a paper's two parts.
TITLES = ("title", "article_title", "document_title", "paper_title", "primary_title", "ti", "t1")
ABSTRACTS = ("abstract", "abstract_note", "abstractnote", "abstract_text", "notes_abstract", "ab")

Layout = TypeVar("Layout")

_GAPS = re.compile(r"[\s_-]+")


def folded(name: str) -> str:
    """Return a field's name without differences in case, spaces, hyphens and underscores."""
    return _GAPS.sub("_", name.strip().lstrip("\ufeff").casefold())


def find_field(fields: Iterable[str], *names: str | None) -> str | None:
    """Return the field that has the first of these names. An exact spelling wins."""
    for name in filter(None, names):
        alike = [field for field in fields if folded(field) == folded(name)]
        if alike:
            return name if name in alike else alike[0]
    return None


def listed(fields: Iterable[str]) -> str:
    names = [short_repr(field) for field in fields if field]
    return ", ".join(names[:30] + ["..."] * (len(names) > 30)) or "none"


def set_aside(name: str, taken: Iterable[str]) -> str:
    """Return a new name for a pool's field that would be mistaken for one of ours."""
    name = f"pool_{name}"
    return set_aside(name, taken) if name in taken else name


@dataclass(frozen=True)
class Header:
    """The column names by which a table's header is told from the titles and notes above it."""

    known: frozenset[str]
    needed: frozenset[str]  # The header must have at least one of these.
    if_missing: str

    @classmethod
    def of_pool(cls, columns: Columns) -> "Header":
        if columns.texts:
            return cls.of_named(columns, "text", *columns.texts)
        if_missing = (
            'no column is named "text", "tokens" or "vector"; set columns.text to the one to use'
        )
        return cls._of(columns, [*CONTENT, *ABSTRACTS], if_missing)

    @classmethod
    def of_named(cls, columns: Columns, setting: str, *names: str) -> "Header":
        if_missing = (
            f"no column is named {' or '.join(map(short_repr, names))}, as columns.{setting} says"
        )
        return cls._of(columns, names, if_missing)

    @classmethod
    def of_annotations(cls, columns: Columns) -> "Header":
        if_missing = 'no column is named "label", "labels", "spans" or "tags"; '
        if_missing += "set columns.label to the one that holds the answers"
        # Label Studio's answer column can have any name, so `annotation_id` marks its header.
        return cls._of(
            columns, [columns.label, *ANSWERS, "skip", "retract", "annotation_id"], if_missing
        )

    @classmethod
    def _of(cls, columns: Columns, needed: Iterable[str | None], if_missing: str) -> "Header":
        named = {folded(name) for name in (columns.id, *columns.texts, columns.label) if name}
        return cls(OUR_FIELDS | named, frozenset(map(folded, filter(None, needed))), if_missing)

    def score(self, cells: Iterable[str]) -> int:
        """Count the known names among these cells, or return 0 if no needed name is there."""
        names = {folded(cell) for cell in cells if len(cell) < 200}
        return len(names & (self.known | self.needed)) if names & self.needed else 0


class LayoutCache(dict[tuple[str, ...], Layout]):
    """Works out what a record's fields mean once for each set of fields, not for each record."""

    def __init__(self, work_out: Callable[[tuple[str, ...]], Layout]) -> None:
        self._work_out = work_out

    def __missing__(self, fields: tuple[str, ...]) -> Layout:
        if len(fields) > MAX_COLUMNS:
            raise BadRecord(f"the record has more than the limit of {MAX_COLUMNS:,} fields")
        # A file in which every record has different fields must not fill the memory.
        if len(self) >= 256 or len(fields) > 1000:
            self.clear()
        layout = self[fields] = self._work_out(fields)
        return layout
