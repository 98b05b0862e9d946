"""Putting offers into the tool, each once, although no tool's import is safe to repeat."""

import time
from collections.abc import Hashable, Iterator, Sequence

import structlog
from msgspec.structs import replace

from aldaemon.config.connector import Connector
from aldaemon.config.files import Columns
from aldaemon.errors import short_repr
from aldaemon.records import Offer
from aldaemon.tools.fields import lack_explained, lacking, outgoing
from aldaemon.tools.notes import Note
from aldaemon.tools.protocol import (
    NotFound,
    OutgoingTask,
    RejectedRecord,
    RemoteTask,
    Tool,
    ToolError,
    ToolProject,
)
from aldaemon.tools.remote_tasks import RemoteTaskIndex

log = structlog.get_logger()

_RETRY_REFUSED_SECONDS = 60
_STUCK_SECONDS = 60


def name_of(offer: Offer) -> Hashable:
    return offer.item.id, offer.round, offer.purpose


class Sender:
    """A send whose outcome is unknown may still be at work in a slow tool.

    So its items are noted before it starts, and are held back until the tool shows them or twice
    the timeout has passed.
    """

    def __init__(
        self,
        tool: Tool,
        board: RemoteTaskIndex,
        connector: Connector,
        columns: Columns,
        note: Note[dict[str, float]],
    ) -> None:
        self._tool = tool
        self._board = board
        self._columns = columns
        self._suggest = connector.suggestions
        self._doubt_seconds = 2 * connector.timeout_seconds
        self._note = note
        latest = time.time() + self._doubt_seconds  # in case the clock has been set back
        self._held = {item: min(until, latest) for item, until in (note.read() or {}).items()}
        self._refusals: dict[str, str] = {}
        # A card may be answered and deleted before the daemon has withdrawn its offer.
        self._delivered: set[Hashable] = set()
        self._answered_at: dict[Hashable, float] = {}

    def problem(self, offers: Sequence[Offer]) -> str | None:
        """Name the offers that no annotator will come to."""
        if refused := [offer.item.id for offer in offers if offer.item.id in self._refusals]:
            cause = self._refusals[refused[0]]
            return f"{len(refused)} item(s) not sent, such as {short_repr(refused[0])}: {cause}"
        now = time.monotonic()
        answered = [
            offer for offer in offers if (card := self._board.find(offer)) and card.answered
        ]
        since = {name: self._answered_at.get(name, now) for name in map(name_of, answered)}
        self._answered_at = since
        if stuck := [each for each in answered if now - since[name_of(each)] > _STUCK_SECONDS]:
            return (
                f"{len(stuck)} item(s), such as {short_repr(stuck[0].item.id)}, have only an answer "
                "that was rejected or retracted: edit or delete that answer in the tool"
            )
        return None

    def deliver(self, offers: Sequence[Offer], project: ToolProject) -> Iterator[None]:
        """Send what the tool lacks, pausing after each request so that the caller may give up."""
        now = time.time()
        self._held = {item: until for item, until in self._held.items() if until > now}
        crowded = self._board.crowded(offers)
        missing = []
        for place, offer in enumerate(offers):
            card = self._board.find(offer)
            name = name_of(offer)
            if card:
                self._delivered.add(name)
            settled = card.answered or card.queued if card else name in self._delivered
            if settled or offer.item.id in self._held:
                continue
            parcel = OutgoingTask.of(offer, place / len(offers), project, self._suggest)
            if card is None:
                parcel.fields = outgoing(offer.item, project.shows, self._columns)
                if names := lacking(parcel.fields, project.shows):
                    self._refusals[offer.item.id] = lack_explained(names, "it")
                else:
                    missing.append(parcel)
            elif crowded or parcel.classes or parcel.spans:
                self._promote(card, parcel)
                yield
        size = self._tool.parcels_per_send
        for start in range(0, len(missing), size):
            self._send_what_it_takes(missing[start : start + size], crowded)
            yield
        if missing:
            log.info("tool_items_sent", items=sum(p.item.id not in self._held for p in missing))

    def _promote(self, card: RemoteTask, parcel: OutgoingTask) -> None:
        try:
            try:
                self._tool.promote(card, parcel)
            except RejectedRecord:
                self._tool.promote(card, parcel.bare())
        except NotFound:
            return  # deleted just now, as the next read will show
        except RejectedRecord as error:
            self._refuse(parcel, error)
        else:
            self._refusals.pop(parcel.item.id, None)
            self._board.put(replace(card, queued=True))

    def _send_what_it_takes(self, parcels: Sequence[OutgoingTask], crowded: bool) -> None:
        """One item that the tool refuses must not keep the others out."""
        try:
            self._send(parcels, crowded)
        except RejectedRecord as error:
            if len(parcels) > 1:
                self._send_what_it_takes(parcels[: len(parcels) // 2], crowded)
                self._send_what_it_takes(parcels[len(parcels) // 2 :], crowded)
            elif parcels[0] != parcels[0].bare():
                self._send_what_it_takes([parcels[0].bare()], crowded)
            else:
                self._refuse(parcels[0], error)

    def _send(self, parcels: Sequence[OutgoingTask], crowded: bool) -> None:
        items = [parcel.item.id for parcel in parcels]
        self._held |= dict.fromkeys(items, time.time() + self._doubt_seconds)
        self._note.write(self._held)
        try:
            cards = self._tool.send(parcels, crowded)
        except ToolError as error:
            if not error.in_doubt:
                self._release(items)
            raise
        for card in cards:
            self._board.put(card)
        self._release([card.item for card in cards])

    def _release(self, items: Sequence[str]) -> None:
        for item in items:
            self._held.pop(item, None)
            self._refusals.pop(item, None)
        self._note.write(self._held)

    def _refuse(self, parcel: OutgoingTask, error: RejectedRecord) -> None:
        # It is not skipped: a fault in the project's settings would then use up the whole pool.
        self._held[parcel.item.id] = time.time() + _RETRY_REFUSED_SECONDS
        self._refusals[parcel.item.id] = str(error)
