"""What a tool's client provides to the daemon, and the types that they exchange."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Protocol, Self

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.config.sections import Connector
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.formats.fields.offsets import in_display_text
from aldaemon.identity import stable_id
from aldaemon.records import Annotation, Item, Offer, Span, TaskName
from aldaemon.tools.exports import ITEM_ID, REVIEW_ROUND, item_id_in

NOTICE_HEADING = "Stop labelling"
_OPENING = f"**{NOTICE_HEADING} (aldaemon).** "
_CLOSING = "\n\n---\n\n"
_NOTICE = re.compile(rf"{re.escape(_OPENING)}[^\n]*(\s*\n---\s*|$)")


class ToolError(AldaemonError):
    """The tool cannot be used just now. The message is fit for `status` and holds no secret."""

    def __init__(self, message: str, *, wait: float = 0, in_doubt: bool = False) -> None:
        super().__init__(message)
        self.wait = wait  # The tool asked us to wait this many seconds.
        self.in_doubt = in_doubt  # The request may still take effect.


class TransientToolError(ToolError):
    """The tool is down, slow or overloaded, and the same request may well succeed later."""


class RateLimited(TransientToolError):
    """The tool has not acted on the request."""


class RejectedRecord(ToolError):
    """The tool is working, but will not accept what was sent."""


class NotFound(ToolError):
    """The tool has no such project, task or page."""


class Access(Struct):
    token: str
    # This is called with each transient error and the number before it. It waits, and returns True
    # to repeat the request, so that a long read continues from where it was.
    pause: Callable[[ToolError, int], bool] | None = None

    def __repr__(self) -> str:
        return "Access()"


class Wanted(Struct, frozen=True):
    """The project's task and labels, as far as its settings give them."""

    task: TaskName | None = None
    labels: tuple[str, ...] | None = None


class ToolProject(Struct, frozen=True):
    task: TaskName
    labels: list[str]
    title: str
    identity: str  # This survives a change of address, but differs for a recreated project.
    # These are the fields that its page shows beside the text, and whether each is required.
    shows: dict[str, bool] = {}

    def labels_beyond(self, declared: Collection[str] | None) -> list[str]:
        ours = {name.casefold() for name in declared or self.labels}
        return [name for name in self.labels if name.casefold() not in ours]


class Connection(Struct, frozen=True):
    """The tool project that answers come from."""

    name: str
    address: str
    noted: frozenset[str]  # These items had been answered there before this start.


class Question(Struct, frozen=True):
    """One thing that a tool's project asks about each item."""

    name: str
    task: TaskName
    labels: list[str]
    flaw: str | None = None  # This says why it cannot be used, and what to do.


class Makers(Struct):
    """The accounts behind an answer that several people share."""

    confirmer: int
    parts: dict[str, int]  # This maps each label or span to the account that added it.

    def among(self, accounts: Collection[int]) -> "Makers | None":
        """Return what the tool would keep of the answer if all other accounts were deleted."""
        parts = {part: maker for part, maker in self.parts.items() if maker in accounts}
        return Makers(self.confirmer, parts) if self.confirmer in accounts else None


class RemoteTask(Struct, omit_defaults=True):
    """A Label Studio task, a doccano example or an Argilla record."""

    key: str  # This is the tool's own id.
    item: str
    text: str | None
    review: int | None = None  # This is the round in which it was sent for review.
    queued: bool = False  # It has been given its place in our order.
    annotations: list[Annotation] = []
    problems: list[str] = []
    fields: dict[str, Any] = {}
    gone: bool = False
    makers: Makers | None = None

    @classmethod
    def of(
        cls, key: int, text: str | None, data: dict[str, Any], queued: bool, called: str = "task"
    ) -> Self:
        """Make one from data that may hold the fields of `OutgoingTask.marks`."""
        item = item_id_in(data) or id_of_text(text or f"{called} {key}")
        review = data[REVIEW_ROUND] if type(data.get(REVIEW_ROUND)) is int else None
        fields = {name: one for name, one in data.items() if name not in (ITEM_ID, REVIEW_ROUND)}
        return cls(str(key), item, text, review, queued, fields=fields)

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

    def note_shown(self, fields: dict[str, Any]) -> None:
        """Record with each answer the other fields that its annotator saw."""
        for each in self.annotations:
            each.extra = {name: value for name, value in fields.items() if value not in (None, "")}


class Changes(Struct):
    tasks: list[RemoteTask]  # These are new or changed. Unchanged ones do no harm.
    present: Collection[str] | None = None  # This lists all keys, if some may have been deleted.
    # These annotators still belong to the project. It is set if the tool hides others' answers.
    members: Collection[str] | None = None
    accounts: Collection[int] = ()  # This lists all accounts, if the tasks name their makers.


class OutgoingTask(Struct):
    """An offer in the form in which it is sent to a tool."""

    item: Item
    review: int | None
    order: float  # Lower goes first. It lies between 0 and 1, close to 0.
    classes: list[str] | None = None
    spans: list[Span] | None = None  # These count code points of the item's display text.
    confidence: float | None = None
    fields: dict[str, Any] = {}  # These may be sent beside the id and the text.

    @classmethod
    def of(cls, offer: Offer, place: float, project: ToolProject, suggest: bool) -> Self:
        """`place` is the share of the offers that are better than this one."""
        outgoing = cls(offer.item, review_round(offer), (offer.round + place) / 1e6)
        if not suggest or offer.suggestion is None:
            return outgoing
        parts = [offer.suggestion] if isinstance(offer.suggestion, str) else offer.suggestion
        outgoing.confidence = offer.confidence
        # An annotator could not choose, or undo, a label that the tool's project lacks.
        if project.task == "spans":
            spans = [p for p in parts if isinstance(p, Span) and p.label in project.labels]
            # This drops their levels.
            plain = [Span(span.start, span.end, span.label) for span in spans]
            outgoing.spans = in_display_text(offer.item, plain)
        else:
            outgoing.classes = [p for p in parts if isinstance(p, str) and p in project.labels]
        return outgoing

    def marks(self) -> dict[str, Any]:
        """Return the fields by which the task is recognised when it is read back."""
        review = {} if self.review is None else {REVIEW_ROUND: self.review}
        return {ITEM_ID: self.item.id, **review}

    def without_suggestion(self) -> "OutgoingTask":
        return OutgoingTask(self.item, self.review, self.order, fields=self.fields)

    def fitted_to(self, remote: RemoteTask) -> "OutgoingTask":
        """Drop suggested spans if the tool holds another form of the text, where they shift."""
        return (
            self.without_suggestion()
            if self.spans and remote.text != self.item.display_text
            else self
        )

    def as_remote(self, key: object, queued: bool = True) -> RemoteTask:
        return RemoteTask(str(key), self.item.id, self.item.display_text, self.review, queued)


class ToolClient(Protocol):
    """Every call may raise ToolError, and may then be made again."""

    tasks_per_send: int

    def open(self) -> ToolProject:
        """Read the project's settings. This is called first, and again now and then."""

    def read(self, everything: bool) -> Changes:
        """Return what has changed since the last read that succeeded."""

    def send(self, tasks: Sequence[OutgoingTask], crowded: bool) -> list[RemoteTask]:
        """Create the tasks. `crowded` means that tasks we did not choose are waiting too."""

    def promote(self, remote: RemoteTask, outgoing: OutgoingTask) -> None:
        """Move a task that is already in the tool ahead of those that we did not choose."""

    def arrange(self, notice: str | None, crowded: bool, waiting: Collection[str]) -> None:
        """Make the project show the `waiting` tasks, our suggestions and order, and any notice."""

    def close(self) -> None: ...


def review_round(offer: Offer) -> int | None:
    return offer.round if offer.purpose == "review" else None


def id_of_text(text: str) -> str:
    return stable_id(Annotation(text=text))


def identity_of(connector: Connector, created: datetime | None) -> str:
    """Every server has a project 1, so its creation time is part of its identity."""
    return (
        f"{connector.project} {created.astimezone(UTC).isoformat() if created else connector.url}"
    )


def choose_question(questions: Iterable[Question], name: str | None, wanted: Wanted) -> Question:
    """Choose the question that holds our labels, and give it the wanted task if there is one."""
    task, usable = wanted.task, {each.name: each for each in questions}
    fitting = [each for each in usable.values() if name in (None, each.name)]
    # Questions may be added to a project that is under way. Ours is the one that has our labels.
    ours = {label.casefold() for label in wanted.labels or ()}
    fitting = [e for e in fitting if ours.intersection(map(str.casefold, e.labels))] or fitting
    exact = [each for each in fitting if task in (None, each.task)]
    if not exact and task == "single-label":  # Annotators can pick just one of the choices.
        exact = [each for each in fitting if each.task == "multi-label"]
    if len(exact) == 1:
        if exact[0].flaw:
            raise ToolError(exact[0].flaw)
        return replace(exact[0], task=task or exact[0].task)
    asks = ", ".join(f"{short_repr(each.name)} ({each.task})" for each in usable.values())
    if exact:
        raise ToolError(
            f"the tool's project asks several questions; set connector.question to one of {asks}"
        )
    missed = f"{task or 'text labelling'} question{f' named {short_repr(name)}' if name else ''}"
    raise ToolError(f"the tool's project has no {missed}; it has {asks or 'none that we can use'}")


def with_notice(instructions: str, notice: str | None) -> str:
    own = _NOTICE.sub("", instructions, count=1)
    if notice is None:
        return own
    plain = re.sub(r"([\\`*_\[\]<>&])", r"\\\1", " ".join(notice.split()))
    return f"{_OPENING}{plain}{_CLOSING}{own}".strip()
