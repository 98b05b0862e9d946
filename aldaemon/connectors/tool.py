"""What the link needs from an annotation tool, in words that suit all of them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol, Self

from msgspec import Struct

from aldaemon.errors import AldaemonError, BadRecord, shown
from aldaemon.formats.offsets import in_display_text
from aldaemon.identity import stable_id
from aldaemon.records import Annotation, Item, Offer, Span, TaskName


class ToolError(AldaemonError):
    """The tool cannot be used just now. The message is fit for `status` and holds no secret."""

    def __init__(self, message: str, *, wait: float = 0, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.wait = wait  # seconds, if the tool asked to be left alone
        self.in_doubt = in_doubt  # the request may yet take effect


class Passing(ToolError):
    """The tool is down, slow or overloaded, and the same request may well succeed later."""


class RateLimited(Passing):
    """The tool has not acted on the request."""


class Refused(ToolError):
    """The tool is well, and will not take what was sent."""


class NotFound(ToolError):
    """The tool has no such project, task or page."""


class Access(Struct):
    token: str
    # Told of each passing failure, and how many came before it. It waits and returns True to have
    # the request made again, so that a long read goes on from where it was.
    pause: Callable[[ToolError, int], bool] | None = None

    def __repr__(self) -> str:
        return "Access()"


class ToolProject(Struct, frozen=True):
    task: TaskName
    labels: list[str]
    title: str = ""


class Question(Struct, frozen=True):
    """One thing that a tool's project asks about each item."""

    name: str
    task: TaskName
    labels: list[str]


class Card(Struct, omit_defaults=True):
    """A Label Studio task, a doccano example or an Argilla record."""

    key: str  # the tool's own id
    item: str
    text: str | None
    review: int | None = None  # the round in which it was sent to be looked at again
    queued: bool = False  # it has its place in our order
    annotations: list[Annotation] = []
    problems: list[str] = []
    fields: dict[str, Any] = {}
    gone: bool = False

    @property
    def answered(self) -> bool:
        return bool(self.annotations or self.problems)

    def add(self, read: Callable[..., Annotation | None], *arguments: object) -> None:
        """Take one answer, or note why it cannot be used."""
        try:
            if found := read(*arguments):
                self.annotations.append(found)
        except BadRecord as error:
            self.problems.append(str(error))


class Changes(Struct):
    cards: list[Card]  # new or changed ones; others do no harm
    present: Collection[str] | None = None  # all keys in the tool, if they may have become fewer


class Parcel(Struct):
    """An offer, as a tool takes it."""

    item: Item
    review: int | None
    order: float  # lower goes first; between 0 and 1, and close to 0
    classes: list[str] | None = None
    spans: list[Span] | None = None  # in code points of the item's display text
    confidence: float | None = None

    @classmethod
    def of(cls, offer: Offer, place: float, project: ToolProject, suggest: bool) -> Self:
        """`place` is the share of the offers that are better than this one."""
        parcel = cls(offer.item, review_round(offer), (offer.round + place) / 1e6)
        if not suggest or offer.suggestion is None:
            return parcel
        parts = [offer.suggestion] if isinstance(offer.suggestion, str) else offer.suggestion
        parcel.confidence = offer.confidence
        # An annotator could not choose, or undo, a label that the tool's project lacks.
        if project.task == "spans":
            spans = [p for p in parts if isinstance(p, Span) and p.label in project.labels]
            plain = [Span(span.start, span.end, span.label) for span in spans]  # no levels
            parcel.spans = in_display_text(offer.item, plain)
        else:
            parcel.classes = [p for p in parts if isinstance(p, str) and p in project.labels]
        return parcel

    def bare(self) -> "Parcel":
        return Parcel(self.item, self.review, self.order)

    def fitted_to(self, card: Card) -> "Parcel":
        """Without spans whose offsets count another form of the text than the card holds."""
        return self.bare() if self.spans and card.text != self.item.display_text else self

    def card(self, key: object, queued: bool = True) -> Card:
        return Card(str(key), self.item.id, self.item.display_text, self.review, queued)


class Tool(Protocol):
    """Every call may raise ToolError, and may then be made again."""

    parcels_per_send: int

    def open(self) -> ToolProject:
        """Read the project's settings. Comes before the other calls, and again now and then."""

    def read(self, everything: bool) -> Changes:
        """What has changed since the last read that succeeded."""

    def send(self, parcels: Sequence[Parcel], crowded: bool) -> list[Card]:
        """Make a card for each parcel. `crowded`: cards that we did not choose are waiting too."""

    def promote(self, card: Card, parcel: Parcel) -> None:
        """Put a card that is in the tool already before those that we did not choose."""

    def arrange(self, notice: str | None, crowded: bool) -> None:
        """Make the project show our suggestions, our order and the stop notice, if any."""

    def close(self) -> None: ...


def review_round(offer: Offer) -> int | None:
    return offer.round if offer.purpose == "review" else None


def id_of_text(text: str) -> str:
    return stable_id(Annotation(text=text))


def choose_question(
    questions: Iterable[Question], name: str | None, task: TaskName | None
) -> Question:
    """The one question that holds our labels. Its task is `task`, if that is given."""
    usable = {each.name: each for each in questions}
    fitting = [each for each in usable.values() if name in (None, each.name)]
    exact = [each for each in fitting if task in (None, each.task)]
    if not exact and task == "single-label":  # annotators can keep to one of several choices
        exact = [each for each in fitting if each.task == "multi-label"]
    if len(exact) == 1:
        return Question(exact[0].name, task or exact[0].task, exact[0].labels)
    asks = ", ".join(f"{shown(each.name)} ({each.task})" for each in usable.values())
    if exact:
        raise ToolError(f"the tool's project asks several things: set connector.question ({asks})")
    wanted = f"{task or 'text labelling'} question{f' named {shown(name)}' if name else ''}"
    raise ToolError(f"the tool's project has no {wanted}; it has {asks or 'none that we can use'}")


def needed_fields(item: Item, names: Iterable[str]) -> Mapping[str, Any]:
    """Only what the tool's page shows goes out: an item's other fields may be private."""
    record = item.record()
    return {name: record[name] for name in names if name in record}
