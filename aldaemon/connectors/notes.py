"""What the link writes down to survive a restart."""

from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from aldaemon.config.connector import Connector
from aldaemon.disk import write_file

T = TypeVar("T")


class Note(Generic[T]):
    """One small file, which holds for one project in one tool."""

    def __init__(self, path: Path, connector: Connector, shape: type[T]) -> None:
        self._path = path
        self._about = f"{connector.kind} {connector.project}"
        self._shape = shape

    def read(self) -> T | None:
        try:
            kept = msgspec.json.decode(self._path.read_bytes(), type=dict[str, msgspec.Raw])
            return msgspec.json.decode(kept[self._about], type=self._shape)
        except (FileNotFoundError, KeyError, msgspec.DecodeError):
            return None

    def write(self, value: T) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(self._path, msgspec.json.encode({self._about: value}), durable=False)
