"""What the link writes down to survive a restart."""

from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from aldaemon.system.disk import write_file

T = TypeVar("T")


class Note(Generic[T]):
    """One connection's part of a small file. The other parts wait for their connections' return."""

    def __init__(self, path: Path, name: str, older_name: str, shape: type[T]) -> None:
        self._path, self._name, self._shape = path, name, shape
        try:
            self._parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        except (FileNotFoundError, msgspec.DecodeError):
            self._parts = {}
        if older_name in self._parts:
            self._parts.setdefault(name, self._parts.pop(older_name))

    def read(self) -> T | None:
        try:
            return msgspec.json.decode(self._parts[self._name], type=self._shape)
        except (KeyError, msgspec.DecodeError):
            return None

    def write(self, value: T) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        content = msgspec.json.encode({**self._parts, self._name: value})
        write_file(self._path, content, durable=False)
