"""One checksummed file of plain values and arrays. Arrays are mapped, and nothing is unpickled.

Layout: magic, header length, MessagePack header, arrays on 64-byte boundaries, XXH3.
"""

import mmap
import struct
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64

from aldaemon.artifacts.checksum import CHECKSUM_BYTES
from aldaemon.errors import DamagedArtifact
from aldaemon.system.disk import writing

_MAGIC = b"aldmn\0\0\1"  # the last byte is the format's version
_PREFIX = struct.Struct("<8sQ")
_ALIGNMENT = 64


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
