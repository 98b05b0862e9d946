"""Reading and writing artifacts. Arrays are memory-mapped, and nothing is unpickled.

A file holds a magic number, the header's length, a MessagePack header, the arrays on 64-byte
boundaries, and an XXH3 checksum.
"""

import mmap
import os
import re
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from aldaemon.artifacts.checksum import CHECKSUM_BYTES
from aldaemon.errors import AldaemonError, DamagedArtifact, short_repr
from aldaemon.system.disk import writing

_MAGIC = b"aldmn\0\0\1"  # the last byte is the format's version
_PREFIX = struct.Struct("<8sQ")
_ALIGNMENT = 64
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,127}")
_ABANDONED_DRAFT_SECONDS = 600


class Store:
    """The folder of artifacts. Reading a damaged one deletes it, so that it is made again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        # Names arrive through Redis, so they must not be able to point outside the folder.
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


def pack(path: Path, value: Any) -> None:
    arrays: list[memoryview | bytes] = []
    length = 0

    def set_aside(array: Any) -> Any:
        nonlocal length
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, np.ndarray) or array.dtype.hasobject:
            raise TypeError(f"cannot store a {type(array).__name__}")
        place = msgspec.msgpack.encode((length, array.dtype.str, array.shape))
        padding = bytes(-array.nbytes % _ALIGNMENT)
        arrays.extend((np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, padding))
        length += array.nbytes + len(padding)
        return msgspec.msgpack.Ext(1, place)

    header = msgspec.msgpack.encode(value, enc_hook=set_aside)
    padding = bytes(-(_PREFIX.size + len(header)) % _ALIGNMENT)
    checksum = xxh3_64()
    with writing(path, durable=False) as file:
        for part in (_PREFIX.pack(_MAGIC, len(header)), header, padding, *arrays):
            checksum.update(part)
            file.write(part)
        file.write(checksum.digest())


def unpack(path: Path, shape: Any = Any) -> Any:
    try:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        magic, header_length = _PREFIX.unpack_from(data)
    except FileNotFoundError:
        raise DamagedArtifact(f"{path} is missing") from None
    except (ValueError, struct.error):
        raise DamagedArtifact(f"{path} is cut short") from None
    if magic != _MAGIC:
        raise DamagedArtifact(f"{path} is damaged, or is not a file of this aldaemon release")
    if xxh3_64(data[:-CHECKSUM_BYTES]).digest() != data[-CHECKSUM_BYTES:]:
        raise DamagedArtifact(f"{path} is damaged: its checksum is wrong")
    header_end = _PREFIX.size + header_length
    arrays_start = header_end + -header_end % _ALIGNMENT

    def mapped(_: int, place: memoryview) -> Any:
        offset, dtype, dimensions = msgspec.msgpack.decode(place)
        count = int(np.prod(dimensions))
        return np.frombuffer(data, dtype, count, arrays_start + offset).reshape(dimensions)

    return msgspec.msgpack.decode(data[_PREFIX.size : header_end], type=shape, ext_hook=mapped)


def release(array: NDArray[Any]) -> None:
    """Unmap the pages of the artifact that this array is in. They stay in the system's cache."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, memoryview) and isinstance(owner.obj, mmap.mmap):
        owner.obj.madvise(mmap.MADV_DONTNEED)
