"""Waiting on the inbound stream. An entry is deleted only once the ledger holds it."""

import threading
from typing import Any

from redis import Redis, RedisError

from aldaemon.limits import MEBIBYTE
from aldaemon.service.intake import Intake
from aldaemon.service.stream_intake import Entries, StreamIntake

_MOST_ENTRIES = 5000
_MOST_BYTES = 4 * MEBIBYTE
_BLOCK_MILLISECONDS = 1000


class StreamInbox:
    """A thread waits on Redis and hands entries to the main loop, which alone writes the ledger."""

    def __init__(self, intake: Intake, redis: Redis) -> None:
        self._stream, self._redis = StreamIntake(intake), redis
        self._key, self._wake = intake.context.keys.annotations, intake.context.wake
        self._handed: Entries | None = None
        self._more_waiting = False
        self._committed = threading.Event()
        self._closing = threading.Event()
        self.has_backlog = True
        self.fault: str | None = None
        threading.Thread(target=self._listen, name="stream", daemon=True).start()

    def close(self) -> None:
        self._closing.set()

    def step(self) -> None:
        if self._handed is not None:
            self._stream.store(self._handed)
            self.has_backlog, self._handed = self._more_waiting, None
            self._committed.set()

    def retry_rejected(self) -> None:
        self._stream.retry_rejected()

    def _listen(self) -> None:
        while not self._closing.is_set():
            try:
                self._pass_on(self._read())
                self.fault = None
            except RedisError as error:
                self.fault = str(error)
                self._closing.wait(0.25)

    def _read(self) -> Entries:
        """Wait for one entry, then take as many as fit in memory, judged by the stream's size."""
        asking = self._redis.pipeline(transaction=False)
        asking.xread(
            {self._key: 0}, count=1, block=None if self.has_backlog else _BLOCK_MILLISECONDS
        )
        asking.xlen(self._key)
        asking.memory_usage(self._key)
        first, length, size = asking.execute(raise_on_error=False)
        if isinstance(first, RedisError):
            raise first
        # Some hosted servers forbid the MEMORY command.
        size = size if isinstance(size, int) else length * _MOST_BYTES // 100
        count = min(_MOST_ENTRIES, length, length * _MOST_BYTES // (size or 1))
        entries: Any = first and first[0][1]
        if count > 1:
            entries = self._redis.xrange(self._key, count=count)
        self._more_waiting = len(entries) < length
        return list(entries)

    def _pass_on(self, entries: Entries) -> None:
        if not entries:
            if self.has_backlog:
                self.has_backlog = False
                self._wake()
            return
        self._committed.clear()
        self._handed = entries
        self._wake()
        self._committed.wait()
        self._redis.xdel(self._key, *(entry_id for entry_id, _ in entries))
