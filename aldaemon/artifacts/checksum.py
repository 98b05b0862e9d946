"""Reading an artifact's checksum. This is separate so that `status` need not import NumPy."""

import os
from pathlib import Path

CHECKSUM_BYTES = 8


def stated_checksum(path: Path) -> bytes:
    """Return the checksum at the end of a file, or nothing if the file is missing or too short."""
    try:
        with path.open("rb") as file:
            file.seek(-CHECKSUM_BYTES, os.SEEK_END)
            return file.read()
    except OSError:
        return b""
