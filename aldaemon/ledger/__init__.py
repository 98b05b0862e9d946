"""The ledger: the one durable truth about a project. Only the daemon writes it."""

from pathlib import Path
from typing import Self

from aldaemon.errors import AldaemonError
from aldaemon.ledger.ambiguous_ids import AmbiguousIds
from aldaemon.ledger.database import Database
from aldaemon.ledger.events import Events
from aldaemon.ledger.history import History
from aldaemon.ledger.items import Items
from aldaemon.ledger.labels import Labels
from aldaemon.ledger.outstanding import Outstanding
from aldaemon.ledger.pool_answers import PoolAnswers
from aldaemon.ledger.rejections import Rejections
from aldaemon.ledger.sources import Sources
from aldaemon.system.disk import replacing


class Ledger:
    def __init__(self, path: Path, *, writable: bool = False) -> None:
        if not writable and not path.exists():
            raise AldaemonError("this project has not run yet: start it with `aldaemon run`")
        if not path.exists():
            # Made aside, so that a reader never meets a ledger without its tables.
            with replacing(path) as draft:
                Database(draft, writable=True).close()
        self.db = Database(path, writable=writable)
        self.items = Items(self.db)
        self.labels = Labels(self.db)
        self.outstanding = Outstanding(self.db)
        self.history = History(self.db)
        self.events = Events(self.db)
        self.sources = Sources(self.db)
        self.rejections = Rejections(self.db)
        self.ambiguous_ids = AmbiguousIds(self.db)
        self.pool_answers = PoolAnswers(self.db)
        if self.db.can_write and (items := self.db.fact("items_to_resolve", list[int])):
            self._finish_migration(items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def _finish_migration(self, items: list[int]) -> None:
        from aldaemon.config.settings import Recipe
        from aldaemon.learning.tasks import task_for

        with self.db.transaction():
            recipe = Recipe.model_validate({"task": self.db.fact("task", str)})
            self.labels.resolve_again(items, task_for(recipe).vote)
            self.db.forget_fact("items_to_resolve")
