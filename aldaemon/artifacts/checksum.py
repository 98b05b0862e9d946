"""The checksum that ends an artifact, which tells one from another without reading either."""

import os
from pathlib import Path

CHECKSUM_BYTES = 8


def stated_checksum(path: Path) -> bytes:
    """Empty if the file is missing or cut short."""
    try:
        with path.open("rb") as file:
            file.seek(-CHECKSUM_BYTES, os.SEEK_END)
            return file.read()
    except OSError:
        return b""
