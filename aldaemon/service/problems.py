"""What is wrong right now. Each problem is logged when it starts and when it ends."""

import sqlite3
import time
from collections.abc import Callable

import structlog
from redis import RedisError, ResponseError

from aldaemon.errors import DamagedArtifact

log = structlog.get_logger()

_PAUSE_SECONDS = 0.5  # before a part that has failed is tried again


class Problems:
    def __init__(self) -> None:
        self.causes: dict[str, str] = {}
        self._failed_at: dict[str, float] = {}

    def set(self, part: str, cause: str | None) -> None:
        if cause is None:
            if self.causes.pop(part, None):
                log.info("problem_cleared", part=part)
        elif self.causes.get(part) != cause:
            self.causes[part] = cause
            log.error("problem", part=part, cause=cause)

    def attempt(self, part: str, step: Callable[[], None]) -> None:
        """Survive a fault of the disk or Redis. The ledger has rolled back, so a retry is safe."""
        if time.monotonic() - self._failed_at.get(part, -_PAUSE_SECONDS) < _PAUSE_SECONDS:
            return
        try:
            step()
        except (OSError, sqlite3.OperationalError, DamagedArtifact, ResponseError) as error:
            self._fail(part, error)
        except RedisError as error:  # the server cannot be reached
            self._fail("redis", error)
        else:
            self.set(part, None)

    def _fail(self, part: str, error: Exception) -> None:
        self._failed_at[part] = time.monotonic()
        # The first cause is kept, since later ones differ only in names and would flood the log.
        self.set(part, self.causes.get(part, str(error)))
