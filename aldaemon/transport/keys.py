"""A project's key names in Redis, and the record of which project owns them."""

import os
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


class Keys:
    def __init__(self, project: str) -> None:
        self.project = project
        self.annotations = f"aldaemon:{project}:annotations"
        self.events = f"aldaemon:{project}:events"
        # The events that have been trimmed from their stream, but that a reader must still act on.
        self.open = f"aldaemon:{project}:open"
        self.owner = f"aldaemon:{project}:owner"
        self.lasting = (self.owner, self.events, self.open, self.annotations)
        # Workers report on a channel, which unlike a key costs no write to disk.
        self.workers = f"aldaemon:{project}:workers"
        self.round_queue = f"aldaemon.{project}.rounds"
        self.background_queue = f"aldaemon.{project}.background"
