"""The outbox: events are committed with what caused them, and delivered afterwards."""

from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from aldaemon.ledger.database import Database

Channel: TypeAlias = Literal["stream", "files"]


class Event(NamedTuple):
    seq: int
    type: str
    body: bytes

    def record(self, project: str) -> dict[str, Any]:
        fields = msgspec.json.decode(self.body)
        return {"type": self.type, "project": project, "seq": self.seq, **fields}


class Events:
    def __init__(self, database: Database) -> None:
        self._db = database

    def emit(self, type_: str, fields: dict[str, Any]) -> None:
        seq = max(self.last_seq(), self.delivered("stream")) + 1
        body = msgspec.json.encode(fields)
        self._db.execute("INSERT INTO events VALUES (?, ?, ?)", seq, type_, body)

    def last_seq(self) -> int:
        return int(self._db.value("SELECT coalesce(max(seq), 0) FROM events"))

    def after(self, seq: int, limit: int = 100) -> list[Event]:
        sql = "SELECT seq, type, body FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        return [Event(*row) for row in self._db.execute(sql, seq, limit)]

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
        newest_gone = min(self.delivered("stream"), self.delivered("files"), self.last_seq() - keep)
        self._db.execute("DELETE FROM events WHERE seq <= ?", newest_gone)
