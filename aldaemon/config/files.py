"""Settings for the files that a project reads and writes."""

from typing import Literal

from pydantic import Field, field_validator

from aldaemon.config.section import Section
from aldaemon.config.tools import TOOLS, one_of
from aldaemon.errors import short_repr


class Columns(Section):
    """Which field holds what, where the usual names are not used."""

    id: str | None = None
    # Several columns, such as a title and an abstract, are joined into one text.
    text: str | list[str] | None = None
    label: str | None = None
    # The pool's other columns that go out in batches. The rest stay behind.
    show: list[str] = Field(default_factory=list)

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else tuple(self.text or ())


class Files(Section):
    """What a file cannot say about itself, and the forms in which batches are written."""

    # What wrote the annotation files. Absent: each file's own records tell.
    format: str | None = None
    # The unit of span offsets in doccano and Argilla exports, where emoji make them differ.
    offsets: Literal["code-points", "utf-16"] | None = None
    # True: the user vouches that every row of an export is finished work.
    confirmed: bool | None = None
    encoding: str = "utf-8-sig"
    # Forms of each batch to write beside its JSONL file.
    batch_formats: list[Literal["csv", "xlsx"]] = Field(default_factory=list)

    @field_validator("format")
    @classmethod
    def _names_a_format(cls, name: str | None) -> str | None:
        return None if name is None else one_of(["aldaemon", *TOOLS], name)

    @field_validator("encoding")
    @classmethod
    def _known_to_python(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f'should name a text encoding, such as "cp1252" or "utf-16", got {short_repr(encoding)}'
            ) from None
        return encoding
