"""The thread that keeps an annotation tool in step with the daemon."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import structlog
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.config import Settings
from aldaemon.connectors import connect
from aldaemon.connectors.board import Board, Snapshot
from aldaemon.connectors.notes import Note
from aldaemon.connectors.sender import Sender, name_of
from aldaemon.connectors.tool import Card, ToolError, ToolProject
from aldaemon.project import Project
from aldaemon.records import Offer

__all__ = ["Health", "Link", "Snapshot"]

log = structlog.get_logger()

_REOPEN_SECONDS = 60
_READ_EVERYTHING_SECONDS = 600
_LONGEST_BACKOFF_SECONDS = 15
_RETRIES = 3


class Health(Struct, frozen=True):
    problem: str | None = None
    # The tool has been read in full, and all the answers that it held have been queued as news.
    ready: bool = False
    waiting: int = 0  # offers that are in the tool and have no answer
    unsent: int = 0
    last_contact: float | None = None  # seconds since the epoch


class Link:
    """The daemon says what it wants and takes the news. No call here waits on the tool."""

    def __init__(self, settings: Settings, root: Path, wake: Callable[[], None]) -> None:
        assert settings.connector is not None
        connector, project = settings.connector, Project(root)
        self._tool = connect(connector, root, settings.task, self._pause)
        self._board = Board(Note(project.tool_answers, connector, list[Card]))
        sending = Note(project.state / "tool-sending.json", connector, dict[str, float])
        self._sender = Sender(self._tool, self._board, connector, sending)
        self._poll_seconds = connector.poll_seconds
        self._wake = wake
        self.health = Health()

        self._lock = threading.Lock()
        self._wanted: tuple[Sequence[Offer], str | None] | None = None
        self._news: dict[str, Snapshot] = {}
        self._stirred = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tool-link", daemon=True)

        self._project: ToolProject | None = None
        self._reopen_at = self._read_everything_at = 0.0

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """A request to a slow tool is not waited for. The next start finds out how it ended."""
        self._closing.set()
        self._stirred.set()
        if self._thread.ident is None:
            self._tool.close()
        else:
            self._thread.join(timeout=2)

    def want(self, offers: Sequence[Offer], notice: str | None) -> None:
        """Say what should be in the tool: all outstanding offers, best first, and the notice."""
        with self._lock:
            before, self._wanted = self._wanted, (tuple(offers), notice)
        # Offers that only became fewer leave nothing to do, and are not worth a request.
        known = set(map(name_of, before[0])) if before else set()
        if before is None or before[1] != notice or not known.issuperset(map(name_of, offers)):
            self._stirred.set()

    def news(self) -> list[Snapshot]:
        with self._lock:
            taken, self._news = self._news, {}
        return list(taken.values())

    def _run(self) -> None:
        failures = 0
        while not self._closing.is_set():
            self._stirred.clear()
            try:
                problem = self._step()
            except Exception as error:  # whatever it was, this thread must go on
                self._project = None
                self._pause(error, failures)
                failures += 1
            else:
                failures = 0
                self._report(problem)
                self._stirred.wait(self._poll_seconds)
        self._tool.close()

    def _pause(self, error: Exception, failures: int) -> bool:
        """Report a failure and wait. Returns whether the same request is worth another try."""
        self._report(self._explained(error))
        backoff = min(self._poll_seconds * 2 ** min(failures, 16), _LONGEST_BACKOFF_SECONDS)
        asked = error.wait if isinstance(error, ToolError) else 0
        return not self._closing.wait(max(backoff, asked)) and failures < _RETRIES

    def _step(self) -> str | None:
        if self._project is None or time.monotonic() >= self._reopen_at:
            self._project = self._tool.open()
            self._reopen_at = time.monotonic() + _REOPEN_SECONDS
        self._read()
        if (wanted := self._wanted) is None:
            return None
        offers, notice = wanted
        for _ in self._sender.deliver(offers, self._project):
            if self._closing.is_set():
                return None
        self._tool.arrange(notice, self._board.crowded(offers))
        return self._sender.problem(offers)

    def _read(self) -> None:
        started = time.monotonic()
        everything = started >= self._read_everything_at
        changes = self._tool.read(everything)
        if everything:  # on a large project, keep these reads to a fiftieth of the time
            took = time.monotonic() - started
            self._read_everything_at = started + max(_READ_EVERYTHING_SECONDS, 50 * took)
        self._board.update(changes, self._offers())
        news = self._board.news()
        with self._lock:
            self._news |= {snapshot.id: snapshot for snapshot in news}
        first = not self.health.ready
        self.health = replace(self.health, ready=True, last_contact=time.time())
        if news or first:
            self._wake()

    def _offers(self) -> Sequence[Offer]:
        wanted = self._wanted
        return wanted[0] if wanted else ()

    def _explained(self, error: Exception) -> str:
        if isinstance(error, ToolError):
            return str(error)
        if isinstance(error, OSError):
            return f"cannot write {error.filename or 'in state/'}: {error.strerror}"
        problem = f"the connector failed with {type(error).__name__}; see the log"
        if problem != self.health.problem:
            log.exception("tool_link_failed")
        return problem

    def _report(self, problem: str | None) -> None:
        cards = [self._board.find(offer) for offer in self._offers()]
        waiting = sum(not card.answered for card in cards if card)
        before = self.health
        self.health = replace(before, problem=problem, waiting=waiting, unsent=cards.count(None))
        if self.health != before:
            self._wake()
