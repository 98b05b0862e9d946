"""File locks that are released when their process ends, however it ends."""

import fcntl
import time
from pathlib import Path
from typing import BinaryIO


def try_lock(path: Path, patience: float) -> BinaryIO | None:
    """The lock is held for as long as the returned file, or a child's copy of it, is open."""
    file = path.open("ab")
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                file.close()
                return None
            time.sleep(0.02)
        else:
            return file


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
