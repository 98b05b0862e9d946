"""Which field of a record holds what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from aldaemon.config.files import Columns
from aldaemon.errors import short_repr

CONTENT = ("text", "tokens", "vector")
ANSWERS = ("label", "labels", "spans", "tags")
ANNOTATION_FIELDS = (*ANSWERS, "skip", "retract", "annotator", "at", "item_id")
BATCH_FIELDS = ("suggestion", "confidence")
OUR_FIELDS = frozenset(("id", "pos", *CONTENT, *ANNOTATION_FIELDS, *BATCH_FIELDS))
# A paper's two parts, as bibliographic databases and reference managers name them.
TITLES = ("title", "article_title", "document_title", "paper_title", "primary_title", "ti", "t1")
ABSTRACTS = ("abstract", "abstract_note", "abstractnote", "abstract_text", "notes_abstract", "ab")

_GAPS = re.compile(r"[\s_-]+")


def folded(name: str) -> str:
    """A field's name without the differences that typing it brings."""
    return _GAPS.sub("_", name.strip().lstrip("\ufeff").casefold())


def find_field(fields: Iterable[str], *names: str | None) -> str | None:
    """The field that has the first of these names; its exact spelling wins over others."""
    for name in filter(None, names):
        alike = [field for field in fields if folded(field) == folded(name)]
        if alike:
            return name if name in alike else alike[0]
    return None


def listed(fields: Iterable[str]) -> str:
    names = [short_repr(field) for field in fields if field]
    return ", ".join(names[:30] + ["..."] * (len(names) > 30)) or "none"


def set_aside(name: str, taken: Iterable[str]) -> str:
    """A new name for a pool's field that would be mistaken for one of ours."""
    name = f"pool_{name}"
    return set_aside(name, taken) if name in taken else name


@dataclass(frozen=True)
class Header:
    """How to know a table's header among the titles and notes above it."""

    known: frozenset[str]
    needed: frozenset[str]  # one of them at least
    lack: str

    @classmethod
    def of_pool(cls, columns: Columns) -> "Header":
        if columns.texts:
            return cls.of_named(columns, "text", *columns.texts)
        lack = 'no column is named "text", "tokens" or "vector"; set columns.text to the one to use'
        return cls._of(columns, [*CONTENT, *ABSTRACTS], lack)

    @classmethod
    def of_named(cls, columns: Columns, setting: str, *names: str) -> "Header":
        lack = (
            f"no column is named {' or '.join(map(short_repr, names))}, as columns.{setting} says"
        )
        return cls._of(columns, names, lack)

    @classmethod
    def of_annotations(cls, columns: Columns) -> "Header":
        lack = 'no column is named "label", "labels", "spans" or "tags"; '
        lack += "set columns.label to the one that holds the answers"
        # Label Studio names the answer's column after a control; `annotation_id` gives it away.
        return cls._of(columns, [columns.label, *ANSWERS, "skip", "retract", "annotation_id"], lack)

    @classmethod
    def _of(cls, columns: Columns, needed: Iterable[str | None], lack: str) -> "Header":
        named = {folded(name) for name in (columns.id, *columns.texts, columns.label) if name}
        return cls(OUR_FIELDS | named, frozenset(map(folded, filter(None, needed))), lack)

    def score(self, cells: Iterable[str]) -> int:
        """How many names we know among these, or 0 if the needed one is not there."""
        names = {folded(cell) for cell in cells if len(cell) < 200}
        return len(names & (self.known | self.needed)) if names & self.needed else 0
