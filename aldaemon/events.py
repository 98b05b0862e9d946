"""The events of the outbound stream, as the daemon sends them and as the client reads them."""

from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from aldaemon.records import Span

ItemForm = TypeVar("ItemForm")

_ENVELOPE = ("type", "project", "seq", "raw")


class Event(Struct, kw_only=True):
    """An event of a type that this release does not know is read as this class itself."""

    type: str
    # These are filled in when the event is delivered and read.
    project: str = ""
    seq: int = 0
    raw: dict[str, Any] = {}  # the whole event, with each item's other fields

    def body(self) -> dict[str, Any]:
        """The fields that the ledger stores."""
        fields = msgspec.to_builtins(self)
        return {name: value for name, value in fields.items() if name not in _ENVELOPE}


class BatchItem(Struct):
    id: str
    text: str | None = None
    tokens: list[str] | None = None
    vector: list[float] | None = None
    suggestion: str | list[str | Span] | None = None
    confidence: float | None = None


class Batch(Event, Generic[ItemForm], kw_only=True, omit_defaults=True):
    """Its items are sent as records, which may have the user's own columns too."""

    type: str = "batch"
    round: int
    items: list[ItemForm]
    review: bool = False


class _Judgement(Event, kw_only=True):
    round: int
    labelled: int
    confidence: list[float] = []
    comparable_from_round: int | None = None
    peak_round: int | None = None
    falls: int = 0
    kappa: dict[str, float | None] = {}
    change: dict[str, Any] = {}
    signals: dict[str, Any] = {}
    audit: dict[str, Any] | None = None


class Settled(_Judgement, kw_only=True):
    type: str = "settled"


class Stop(_Judgement, kw_only=True):
    type: str = "stop"
    reason: str
    message: str = ""
    pool: int = 0
    model: str | None = None
    peak_model: str | None = None

    def body(self) -> dict[str, Any]:
        """The reason comes first, because people read `stop.json`."""
        return {"reason": self.reason, "message": self.message} | super().body()


class Resumed(Event, kw_only=True):
    type: str = "resumed"
    round: int
    cause: str


class Rejected(Event, kw_only=True, omit_defaults=True):
    type: str = "rejected"
    source: str
    line: int | None = None
    cause: str
    record: Any = None
    count: int | None = None  # set if the event stands for many records


class Missed(Event, kw_only=True):
    """The stream no longer holds the events after `seq`, up to and including `through`.

    Those of them that are still open come next: batches with unanswered items, and a stop.
    """

    type: str = "missed"
    through: int


_TYPES: dict[str, type[Event]] = {
    "batch": Batch[BatchItem],
    "settled": Settled,
    "stop": Stop,
    "resumed": Resumed,
    "rejected": Rejected,
    "missed": Missed,
}


def read_event(record: dict[str, Any]) -> Event:
    return msgspec.convert(record | {"raw": record}, _TYPES.get(record["type"], Event))
