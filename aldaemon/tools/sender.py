"""Sends each offer to the tool exactly once, although no tool's import is safe to repeat."""

import time
from collections.abc import Hashable, Iterator, Sequence

import structlog
from msgspec.structs import replace

from aldaemon.config.sections import Columns, Connector
from aldaemon.errors import short_repr
from aldaemon.records import Offer
from aldaemon.tools.protocol import (
    NotFound,
    OutgoingTask,
    RejectedRecord,
    RemoteTask,
    ToolClient,
    ToolError,
    ToolProject,
)
from aldaemon.tools.remote_tasks import RemoteTaskIndex, StateFile
from aldaemon.tools.shown_fields import explain_missing, missing_fields, outgoing_fields

log = structlog.get_logger()

_RETRY_REJECTED_SECONDS = 60
_STUCK_SECONDS = 60


def offer_key(offer: Offer) -> Hashable:
    return offer.item.id, offer.round, offer.purpose


class Sender:
    """Sends offers, allowing for a slow tool that is still working on a request that timed out.

    The items of a request are saved before it starts. They are not sent again until twice the
    timeout has passed without the tool showing them.
    """

    def __init__(
        self,
        tool: ToolClient,
        index: RemoteTaskIndex,
        connector: Connector,
        columns: Columns,
        state_file: StateFile[dict[str, float]],
    ) -> None:
        self._tool = tool
        self._index = index
        self._columns = columns
        self._suggest = connector.suggestions
        self._doubt_seconds = 2 * connector.timeout_seconds
        self._state_file = state_file
        latest = time.time() + self._doubt_seconds  # The clock may have been set back.
        self._held = {item: min(until, latest) for item, until in (state_file.read() or {}).items()}
        self._rejections: dict[str, str] = {}
        # A task may be answered and deleted before the daemon has withdrawn its offer.
        self._delivered: set[Hashable] = set()
        self._answered_at: dict[Hashable, float] = {}

    def problem(self, offers: Sequence[Offer]) -> str | None:
        """Describe the offers that no annotator will be shown, if there are any."""
        if rejected := [offer.item.id for offer in offers if offer.item.id in self._rejections]:
            cause = self._rejections[rejected[0]]
            return (
                f"{len(rejected)} item(s) were not sent, such as {short_repr(rejected[0])}: {cause}"
            )
        now = time.monotonic()
        answered = [
            offer for offer in offers if (remote := self._index.find(offer)) and remote.answered
        ]
        since = {name: self._answered_at.get(name, now) for name in map(offer_key, answered)}
        self._answered_at = since
        if stuck := [each for each in answered if now - since[offer_key(each)] > _STUCK_SECONDS]:
            return (
                f"{len(stuck)} item(s), such as {short_repr(stuck[0].item.id)}, have only an "
                "answer that was rejected or retracted: edit or delete that answer in the tool"
            )
        return None

    def deliver(self, offers: Sequence[Offer], project: ToolProject) -> Iterator[None]:
        """Send what the tool lacks, yielding after each request so that the caller can stop."""
        now = time.time()
        self._held = {item: until for item, until in self._held.items() if until > now}
        crowded = self._index.crowded(offers)
        missing = []
        for place, offer in enumerate(offers):
            remote = self._index.find(offer)
            name = offer_key(offer)
            if remote:
                self._delivered.add(name)
            settled = remote.answered or remote.queued if remote else name in self._delivered
            if settled or offer.item.id in self._held:
                continue
            outgoing = OutgoingTask.of(offer, place / len(offers), project, self._suggest)
            if remote is None:
                outgoing.fields = outgoing_fields(offer.item, project.shows, self._columns)
                if names := missing_fields(outgoing.fields, project.shows):
                    self._rejections[offer.item.id] = explain_missing(names, "it")
                else:
                    missing.append(outgoing)
            elif crowded or outgoing.classes or outgoing.spans:
                self._promote(remote, outgoing)
                yield
        size = self._tool.tasks_per_send
        for start in range(0, len(missing), size):
            self._send_what_it_takes(missing[start : start + size], crowded)
            yield
        if missing:
            log.info("tool_items_sent", items=sum(p.item.id not in self._held for p in missing))

    def _promote(self, remote: RemoteTask, outgoing: OutgoingTask) -> None:
        try:
            try:
                self._tool.promote(remote, outgoing)
            except RejectedRecord:
                self._tool.promote(remote, outgoing.without_suggestion())
        except NotFound:
            return  # It was deleted just now, as the next read will show.
        except RejectedRecord as error:
            self._note_rejection(outgoing, error)
        else:
            self._rejections.pop(outgoing.item.id, None)
            self._index.put(replace(remote, queued=True))

    def _send_what_it_takes(self, tasks: Sequence[OutgoingTask], crowded: bool) -> None:
        """One item that the tool rejects must not keep the others out."""
        try:
            self._send(tasks, crowded)
        except RejectedRecord as error:
            if len(tasks) > 1:
                self._send_what_it_takes(tasks[: len(tasks) // 2], crowded)
                self._send_what_it_takes(tasks[len(tasks) // 2 :], crowded)
            elif tasks[0] != tasks[0].without_suggestion():
                self._send_what_it_takes([tasks[0].without_suggestion()], crowded)
            else:
                self._note_rejection(tasks[0], error)

    def _send(self, tasks: Sequence[OutgoingTask], crowded: bool) -> None:
        items = [outgoing.item.id for outgoing in tasks]
        self._held |= dict.fromkeys(items, time.time() + self._doubt_seconds)
        self._state_file.write(self._held)
        try:
            remotes = self._tool.send(tasks, crowded)
        except ToolError as error:
            if not error.in_doubt:
                self._release(items)
            raise
        for remote in remotes:
            self._index.put(remote)
        self._release([remote.item for remote in remotes])

    def _release(self, items: Sequence[str]) -> None:
        for item in items:
            self._held.pop(item, None)
            self._rejections.pop(item, None)
        self._state_file.write(self._held)

    def _note_rejection(self, outgoing: OutgoingTask, error: RejectedRecord) -> None:
        # The item is not skipped, or a wrong setting in the tool would use up the whole pool.
        self._held[outgoing.item.id] = time.time() + _RETRY_REJECTED_SECONDS
        self._rejections[outgoing.item.id] = str(error)
