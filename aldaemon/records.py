"""The records that every layer shares: items, annotations and what is offered to annotators."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct

TaskName: TypeAlias = Literal["single-label", "multi-label", "spans"]


class Span(Struct, frozen=True, omit_defaults=True, gc=False):
    """`end` is excluded. Offsets count code points in a text, or tokens in a list of tokens."""

    start: int
    end: int
    label: str
    level: str | None = None


# One class, the labels that apply, or the spans found.
Label: TypeAlias = str | tuple[str | Span, ...]


class Item(Struct, omit_defaults=True, gc=False):
    """One thing to annotate. Exactly one of `text`, `tokens` and `vector` is its content."""

    id: str
    text: str | None = None
    tokens: list[str] | None = None
    pos: list[str] | None = None
    vector: list[float] | None = None
    extra: dict[str, Any] = {}

    @property
    def content_kind(self) -> Literal["text", "tokens", "vector"]:
        if self.text is not None:
            return "text"
        return "tokens" if self.tokens is not None else "vector"

    @property
    def display_text(self) -> str:
        """What an annotation tool shows: the text, or the tokens joined by single spaces."""
        if self.text is not None:
            return self.text
        return " ".join(self.tokens) if self.tokens else str(self.extra.get("text", self.id))

    def content(self) -> dict[str, Any]:
        own = {"text": self.text, "tokens": self.tokens, "pos": self.pos, "vector": self.vector}
        return {key: value for key, value in own.items() if value is not None}

    def record(self) -> dict[str, Any]:
        """The item as users write it, with its other fields beside its content."""
        return {"id": self.id, **self.content(), **self.extra}


class Annotation(Struct, omit_defaults=True):
    """One annotator's answer for one item, not yet checked against the project.

    It holds exactly one of `label`, `labels`, `spans`, `tags`, `skip` and `retract`. When it
    brings its own `text`, its spans count code points of that text, whatever the item holds.
    """

    id: str | None = None
    label: str | None = None
    labels: list[str] | None = None
    spans: list[Span] | None = None
    tags: list[str] | None = None
    skip: bool = False
    retract: bool = False
    annotator: str = ""
    at: float | None = None  # seconds since the epoch
    text: str | None = None
    tokens: list[str] | None = None
    pos: list[str] | None = None
    vector: list[float] | None = None
    # What else the record says of its item, such as an `id` beside an `item_id`.
    extra: dict[str, Any] = {}

    def record(self) -> dict[str, Any]:
        """The annotation as users write it."""
        record: dict[str, Any] = msgspec.to_builtins(self)
        record |= {name: one for name, one in record.pop("extra", {}).items() if name not in record}
        if self.at is not None:
            record["at"] = datetime.fromtimestamp(0, UTC) + timedelta(seconds=self.at)
        return record

    def as_json(self) -> str:
        return msgspec.json.encode(self.record()).decode()


class Offer(Struct):
    """An item sent out for labelling, with the model's view of it once there is a model."""

    item: Item
    round: int
    suggestion: Label | None = None
    confidence: float | None = None
    # "review" asks again for an item that has a label already.
    purpose: Literal["label", "audit", "review"] = "label"


class Rejection(Struct):
    """A record that could not be used. `line` counts from 1; 0 means the source as a whole."""

    line: int
    cause: str
    record: str = ""
    arrived: float | None = None  # a record that is accepted later counts from this time
