"""Readiness, watchdog and shutdown messages for systemd. Without systemd they go nowhere."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        # These are removed from the environment, so that child processes send no messages.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        self._interval = min(int(os.environ.pop("WATCHDOG_USEC", "0")) / 4e6, 1.0)
        self._last_watchdog_message = 0.0
        self._last_alive = time.monotonic()
        self._status = ""

    def ready(self) -> None:
        self._send("READY=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, text: str) -> None:
        if text != self._status:
            self._status = text
            self._send(f"STATUS={' '.join(text.split())}")

    def silence(self) -> float:
        """The seconds since `alive` was last called."""
        return time.monotonic() - self._last_alive

    def alive(self) -> None:
        self._last_alive = time.monotonic()
        if self._interval and time.monotonic() - self._last_watchdog_message >= self._interval:
            self._last_watchdog_message = time.monotonic()
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
