"""The outbox: events are committed with what caused them, and delivered afterwards."""

from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from aldaemon.events import Event
from aldaemon.ledger.database import Tables

Channel: TypeAlias = Literal["stream", "files"]

# Open events are those that a reader must still act on: unanswered batches and the current stop.
_IS_OPEN = """CASE type
    WHEN 'batch' THEN json_extract(CAST(body AS TEXT), '$.round') IN (SELECT round FROM outstanding)
    WHEN 'stop' THEN seq = (SELECT max(seq) FROM events WHERE type IN ('stop', 'resumed'))
    ELSE 0 END"""


class StoredEvent(NamedTuple):
    seq: int
    type: str
    body: bytes
    previous: int | None = None  # the `seq` before this one, which a restore can set far back

    def record(self, project: str) -> dict[str, Any]:
        fields = msgspec.json.decode(self.body)
        chain = {} if self.previous is None else {"previous": self.previous}
        return {"type": self.type, "project": project, "seq": self.seq, **chain, **fields}

    def is_in(self, payload: bytes) -> bool:
        """Whether an entry of the stream holds this event."""
        try:
            held = msgspec.json.decode(payload, type=dict[str, Any])
        except msgspec.DecodeError:
            return False
        return self._replace(previous=None).record(held.get("project", "")).items() <= held.items()


class Events(Tables):
    def emit(self, event: Event) -> None:
        if not (last := self.last_seq()):
            self._db.set_fact("events_pruned", 0)
        seq = max(last, self.delivered("stream")) + 1
        body = msgspec.json.encode(event.body())
        self._db.execute("INSERT INTO events VALUES (?, ?, ?)", seq, event.type, body)

    def last_seq(self) -> int:
        return int(self._db.value("SELECT coalesce(max(seq), 0) FROM events"))

    def after(self, seq: int, limit: int = 100) -> list[StoredEvent]:
        sql = "SELECT seq, type, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        if seq >= self.last_seq():
            return []
        rows = self._db.execute(sql, max(seq, self.pruned()), limit).fetchall()
        return [
            StoredEvent(number, type_, body, self._before(number)) for number, type_, body in rows
        ]

    def pruned(self) -> int:
        """The `seq` of the newest event that is no longer delivered."""
        if (pruned := self._db.fact("events_pruned", int)) is not None:
            return pruned
        return int(self._db.value("SELECT coalesce(min(seq) - 1, 0) FROM events"))

    def open_through(self, seq: int) -> list[StoredEvent]:
        """The open events up to this one. A batch holds only its items that are outstanding."""
        sql = f"SELECT seq, type, body FROM events WHERE seq <= ? AND {_IS_OPEN} ORDER BY seq"
        events = (StoredEvent(*row) for row in self._db.execute(sql, seq).fetchall())
        return list(filter(None, map(self._still_open, events)))

    def delivered(self, channel: Channel) -> int:
        return self._db.fact(f"delivered_to_{channel}", int) or 0

    def mark_delivered(self, channel: Channel, seq: int) -> None:
        self._db.set_fact(f"delivered_to_{channel}", seq)

    def renumber(self, first: int, past: int) -> None:
        """Move the events from `first` on to numbers after `past`, keeping their order."""
        shift = past + 1 - first
        self._db.execute("UPDATE events SET seq = -(seq + ?) WHERE seq >= ?", shift, first)
        self._db.execute("UPDATE events SET seq = -seq WHERE seq < 0")
        if (filed := self.delivered("files")) >= first:
            self.mark_delivered("files", filed + shift)

    def prune(self, keep: int) -> None:
        """Open events stay, for readers that fell behind."""
        newest_gone = min(self.delivered("stream"), self.delivered("files"), self.last_seq() - keep)
        self._db.set_fact("events_pruned", self._before(newest_gone + 1))
        self._db.execute(f"DELETE FROM events WHERE seq <= ? AND NOT {_IS_OPEN}", newest_gone)

    def _before(self, seq: int) -> int:
        kept = self._db.value("SELECT coalesce(max(seq), 0) FROM events WHERE seq < ?", seq)
        return max(int(kept), self.pruned())

    def _still_open(self, event: StoredEvent) -> StoredEvent | None:
        if event.type != "batch":
            return event
        fields = msgspec.json.decode(event.body)
        sql = "SELECT id FROM outstanding JOIN items USING (item) WHERE round = ?"
        waiting = {item_id for (item_id,) in self._db.execute(sql, fields["round"])}
        items = [item for item in fields["items"] if item["id"] in waiting]
        return (
            event._replace(body=msgspec.json.encode(fields | {"items": items})) if items else None
        )
