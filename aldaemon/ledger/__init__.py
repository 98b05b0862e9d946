"""The SQLite database that holds everything durable about a project. Only the daemon writes it."""

import sqlite3
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import Self

from aldaemon.errors import AldaemonError
from aldaemon.ledger.ambiguous_ids import AmbiguousIds
from aldaemon.ledger.database import Database
from aldaemon.ledger.events import Events
from aldaemon.ledger.facts import Facts
from aldaemon.ledger.items import Items
from aldaemon.ledger.labels import Labels
from aldaemon.ledger.outstanding import Outstanding
from aldaemon.ledger.pool_answers import PoolAnswers
from aldaemon.ledger.progress import Progress
from aldaemon.ledger.rejections import Rejections
from aldaemon.ledger.sources import Sources
from aldaemon.ledger.statistics import Statistics
from aldaemon.system.disk import replacing


class Ledger:
    def __init__(self, path: Path, *, writable: bool = False) -> None:
        if not writable and not path.exists():
            raise AldaemonError("this project has not run yet: start it with `aldaemon run`")
        if not path.exists():
            # It is made under another name, so that a reader never finds it without its tables.
            with replacing(path) as draft:
                Database(draft, writable=True).close()
        self._db = Database(path, writable=writable)
        self.transaction, self.after_commit = self._db.transaction, self._db.after_commit
        self.items = Items(self._db)
        self.labels = Labels(self._db)
        self.outstanding = Outstanding(self._db)
        self.progress = Progress(self._db)
        self.facts = Facts(self._db)
        self.statistics = Statistics(self._db)
        self.events = Events(self._db)
        self.sources = Sources(self._db)
        self.rejections = Rejections(self._db)
        self.ambiguous_ids = AmbiguousIds(self._db)
        self.pool_answers = PoolAnswers(self._db)
        if self._db.can_write and (items := self._db.fact("items_to_resolve", list[int])):
            self._finish_migration(items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def log_after_commit(self, event: str, **fields: object) -> None:
        import structlog  # slow to import, and commands that only read never log

        self.after_commit(lambda: structlog.get_logger().info(event, **fields))

    def damage(self) -> str | None:
        """The first fault that a check of the whole file finds."""
        verdict: str = self._db.value("PRAGMA integrity_check(1)")
        return None if verdict == "ok" else verdict

    def copy_to(self, path: Path) -> None:
        """Copy the file as this reader sees it, in the format that it has on disk."""
        with closing(sqlite3.connect(path)) as copy:
            self._db.file.backup(copy)
            (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise AldaemonError(f"{self._db.path} is damaged, so it was not copied: {verdict}")
        path.chmod(0o600)

    def _finish_migration(self, items: list[int]) -> None:
        from aldaemon.config.settings import Recipe
        from aldaemon.learning.tasks import task_for

        with self._db.transaction():
            recipe = Recipe.model_validate({"task": self.facts.task})
            self.labels.resolve_again(items, task_for(recipe).vote)
            self._db.set_fact("items_to_resolve", None)


def ledger_if_any(path: Path) -> AbstractContextManager[Ledger | None]:
    """Open a ledger for reading, or give None if the project has not run yet."""
    return Ledger(path) if path.exists() else nullcontext()


def identity_of(path: Path) -> str | None:
    with ledger_if_any(path) as ledger:
        return ledger.facts.identity if ledger else None
