"""What the parts of a running daemon share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import structlog

from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.formats.options import ReadOptions
from aldaemon.learning.tasks import Task, task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.labels import Amount
from aldaemon.ledger.progress import ProjectState
from aldaemon.service.problems import Problems
from aldaemon.transport.keys import Keys

log = structlog.get_logger()


@dataclass
class Context:
    project: Project
    settings: Settings
    ledger: Ledger
    encoder: str | None  # the digest of the embedding model's files
    problems: Problems
    wake: Callable[[], None]  # from any thread: the main loop has something to do
    keep_alive: Callable[[], None]  # called during long work, for systemd's watchdog

    @cached_property
    def store(self) -> Store:
        return Store(self.project.artifacts)

    @cached_property
    def task(self) -> Task:
        return task_for(self.settings)

    @cached_property
    def reading(self) -> ReadOptions:
        return replace(ReadOptions.of(self.settings), known=self.ledger.items)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.settings.name)

    def measure(self, amount: Amount) -> int:
        """An amount in the unit that batches are measured in."""
        return amount.size if self.settings.selection.batch_words else amount.items

    def start_era(self, loop: ProjectState, cause: str) -> None:
        loop.start_era(cause)
        if loop.round:
            self.ledger.after_commit(lambda: log.info("curve_restarted", cause=cause))
