"""The thread that keeps an annotation tool in step with the daemon."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import structlog
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.errors import short_repr
from aldaemon.records import Offer
from aldaemon.tools.connecting import connect
from aldaemon.tools.protocol import RemoteTask, ToolError, ToolProject, Wanted
from aldaemon.tools.remote_tasks import RemoteTaskIndex, Snapshot, StateFile
from aldaemon.tools.sender import Sender, offer_key

log = structlog.get_logger()

_REOPEN_SECONDS = 60
_REOPEN_POLLS = 30
_READ_EVERYTHING_SECONDS = 600
_LONGEST_BACKOFF_SECONDS = 15
_RETRIES = 3


class Health(Struct, frozen=True):
    problem: str | None = None
    # The tool has been read in full, and all the answers that it held have been queued.
    ready: bool = False
    waiting: int = 0  # This counts the offers that are in the tool and have no answer.
    unsent: int = 0
    last_contact: float | None = None  # This is in seconds since the epoch.


class ToolSync:
    """The daemon sets the wanted offers and collects new answers. No call waits for the tool."""

    def __init__(self, settings: Settings, root: Path, wake: Callable[[], None]) -> None:
        assert settings.connector is not None
        self._settings, self._connector, self._files = settings, settings.connector, Project(root)
        wanted = Wanted(settings.task, tuple(settings.labels) if settings.labels else None)
        self._tool = connect(self._connector, root, wanted, self._pause)
        # It is made once the tool has identified its project.
        self._index: RemoteTaskIndex | None = None
        self._poll_seconds = self._connector.poll_seconds
        self._wake = wake
        self.health = Health()

        self._lock = threading.Lock()
        self._wanted: tuple[Sequence[Offer], str | None] | None = None
        self._news: dict[tuple[str, str], Snapshot] = {}
        self._woken = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tool-sync", daemon=True)

        self._project: ToolProject | None = None
        self._reopen_at = self._read_everything_at = 0.0
        self._arranged: str | None = None  # This is the notice that was last shown.

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """This does not wait for a slow request. The next start finds out how it ended."""
        self._closing.set()
        self._woken.set()
        if self._thread.ident is None:
            self._tool.close()
        else:
            self._thread.join(timeout=2)

    def want(self, offers: Sequence[Offer], notice: str | None) -> None:
        """Say what should be in the tool: all outstanding offers, best first, and the notice."""
        with self._lock:
            before, self._wanted = self._wanted, (tuple(offers), notice)
        # If offers were only withdrawn, there is nothing to send.
        known = set(map(offer_key, before[0])) if before else set()
        if before is None or before[1] != notice or not known.issuperset(map(offer_key, offers)):
            self._woken.set()

    def news(self) -> list[Snapshot]:
        with self._lock:
            taken, self._news = self._news, {}
        return list(taken.values())

    def _run(self) -> None:
        failures = 0
        while not self._closing.is_set():
            self._woken.clear()
            try:
                problem = self._step()
            except Exception as error:  # This thread must survive any error.
                self._reopen_at = 0
                self._pause(error, failures)
                failures += 1
            else:
                failures = 0
                self._report(problem)
                self._woken.wait(self._poll_seconds)
        self._tool.close()

    def _pause(self, error: Exception, failures: int) -> bool:
        """Report a failure and wait. Return whether the same request is worth another try."""
        self._report(self._explained(error))
        backoff = min(self._poll_seconds * 2 ** min(failures, 16), _LONGEST_BACKOFF_SECONDS)
        asked = error.wait if isinstance(error, ToolError) else 0
        return not self._closing.wait(max(backoff, asked)) and failures < _RETRIES

    def _step(self) -> str | None:
        if time.monotonic() >= self._reopen_at:
            self._open()
        project, index = self._project, self._index
        assert project and index
        self._read(index)
        if (wanted := self._wanted) is None:
            return self._undeclared(project)
        offers, notice = wanted
        for _ in self._sender.deliver(offers, project):
            if self._closing.is_set():
                return None
        # A notice is posted only once, since another project may share the tool and need answers.
        if offers or notice is None or notice != self._arranged:
            self._tool.arrange(notice, index.crowded(offers), index.keys_of(offers))
            self._arranged = notice
        return self._undeclared(project) or self._sender.problem(offers)

    def _open(self) -> None:
        project = self._tool.open()
        if self._project is None or project.identity != self._project.identity:
            self._attach(project)
        if project != self._project:  # Renaming a label changes all answers without a trace.
            self._read_everything_at = 0
        self._project = project
        pause = min(_REOPEN_SECONDS, _REOPEN_POLLS * self._poll_seconds)
        self._reopen_at = time.monotonic() + pause

    def _attach(self, project: ToolProject) -> None:
        connector, files = self._connector, self._files
        names = f"{connector.kind}: {project.identity}", f"{connector.kind} {connector.project}"
        self._index = RemoteTaskIndex(
            StateFile(files.tool_answers, *names, list[RemoteTask]), names[0], connector.url
        )
        sending = StateFile(files.state / "tool-sending.json", *names, dict[str, float])
        self._sender = Sender(self._tool, self._index, connector, self._settings.columns, sending)
        self._arranged = None

    def _undeclared(self, project: ToolProject) -> str | None:
        if unknown := project.labels_beyond(self._settings.labels):
            return (
                f"the tool offers {short_repr(unknown)}, and answers with those are rejected; add "
                "them to `labels` in aldaemon.toml and restart, or take them out of the tool's "
                "project"
            )
        return None

    def _read(self, index: RemoteTaskIndex) -> None:
        started = time.monotonic()
        everything = started >= self._read_everything_at
        changes = self._tool.read(everything)
        if everything:  # On a large project, full reads take at most a fiftieth of the time.
            took = time.monotonic() - started
            self._read_everything_at = started + max(_READ_EVERYTHING_SECONDS, 50 * took)
        index.update(changes, self._offers())
        news = index.news()
        with self._lock:
            self._news |= {(each.connection.name, each.id): each for each in news}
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
        remotes = [self._index.find(offer) if self._index else None for offer in self._offers()]
        waiting = sum(not remote.answered for remote in remotes if remote)
        before = self.health
        self.health = replace(before, problem=problem, waiting=waiting, unsent=remotes.count(None))
        if self.health != before:
            self._wake()
