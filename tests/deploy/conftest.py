import shutil
import signal
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.deploy.helpers import spawn
from tests.support.waiting import wait_for


@pytest.fixture
def open_folder():
    """A folder with a short path, which other users can pass through."""
    folder = Path(tempfile.mkdtemp(prefix="deploy-"))
    folder.chmod(0o711)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def start(open_folder):
    """start(words, log, **environment) is a process that ends with the test."""
    processes = []

    def start_one(words, log, **environment):
        processes.append(spawn(words, log, **environment))
        return processes[-1]

    yield start_one
    for process in reversed(processes):
        process.terminate()
        process.send_signal(signal.SIGCONT)  # a failed test may have left it frozen
        process.wait(60)


class NotifySocket:
    """Stands in for systemd, and like it notes which process sent each message."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.socket.bind(str(path))
        self.socket.setblocking(False)
        self.environment = {"NOTIFY_SOCKET": str(path), "WATCHDOG_USEC": "2000000"}
        self.senders = set()

    def drain(self):
        messages = []
        with suppress(BlockingIOError):
            while True:
                data, [(_, _, credentials)], _, _ = self.socket.recvmsg(65_536, 64)
                self.senders.add(memoryview(credentials).cast("i")[0])
                messages.append(data.decode())
        return messages

    def expect(self, message, times=1):
        """Wait for a message that starts so, and return all that came meanwhile."""
        heard = []

        def has_come():
            heard.extend(self.drain())
            return sum(one.startswith(message) for one in heard) >= times

        wait_for(has_come, message)
        return heard


@pytest.fixture
def make_notify_socket(open_folder):
    made = []

    def make():
        made.append(NotifySocket(open_folder / f"notify-{len(made)}"))
        return made[-1]

    yield make
    for one in made:
        one.socket.close()
