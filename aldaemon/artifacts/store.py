"""The folder of artifacts. A damaged one is removed when found, so that it gets made again."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aldaemon.artifacts.packing import pack, unpack
from aldaemon.errors import AldaemonError, DamagedArtifact, short_repr

_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,127}")
_ABANDONED_DRAFT_SECONDS = 600


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        # Names come through Redis, so they must not be able to leave the folder.
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise AldaemonError(f"{short_repr(name)} is not the name of an artifact")
        return self.folder / name

    def __contains__(self, name: str) -> bool:
        return self.path(name).exists()

    def write(self, name: str, value: Any) -> None:
        pack(self.path(name), value)

    def read(self, name: str, shape: Any = Any) -> Any:
        try:
            return unpack(self.path(name), shape)
        except DamagedArtifact:
            self.path(name).unlink(missing_ok=True)
            raise

    def sweep(self, is_needed: Callable[[str], bool]) -> None:
        for entry in os.scandir(self.folder):
            with suppress(FileNotFoundError):
                if entry.name.startswith("."):
                    unneeded = time.time() - entry.stat().st_mtime > _ABANDONED_DRAFT_SECONDS
                else:
                    unneeded = not is_needed(entry.name)
                if unneeded and entry.is_file():
                    Path(entry).unlink()
