"""A project's names in Redis, and the mark that says whose they are."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote_to_bytes

import msgspec


class Owner(msgspec.Struct):
    identity: str  # of the project's ledger, which a backup shares
    address: str  # of the folder in which it last ran, as a file: URL

    @classmethod
    def read(cls, mark: bytes) -> Self:
        try:
            return msgspec.json.decode(mark, type=cls)
        except msgspec.DecodeError:
            return cls("unknown", "an unknown folder")

    @property
    def folder(self) -> Path:
        return Path(os.fsdecode(unquote_to_bytes(self.address.removeprefix("file://"))))


@dataclass(frozen=True)
class Keys:
    project: str

    @property
    def annotations(self) -> str:
        return f"aldaemon:{self.project}:annotations"

    @property
    def events(self) -> str:
        return f"aldaemon:{self.project}:events"

    @property
    def open(self) -> str:
        """The events that have left their stream, and that a reader must still act on."""
        return f"aldaemon:{self.project}:open"

    @property
    def owner(self) -> str:
        return f"aldaemon:{self.project}:owner"

    @property
    def lasting(self) -> tuple[str, ...]:
        """All that a project leaves on a server."""
        return self.owner, self.events, self.open, self.annotations

    @property
    def workers(self) -> str:
        """The channel on which workers report. Unlike a key, it costs no write to disk."""
        return f"aldaemon:{self.project}:workers"

    @property
    def round_queue(self) -> str:
        return f"aldaemon.{self.project}.rounds"

    @property
    def background_queue(self) -> str:
        return f"aldaemon.{self.project}.background"
