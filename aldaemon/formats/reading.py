"""What a reader must know about the project that a file belongs to."""

from dataclasses import dataclass, field

from aldaemon.config import Settings
from aldaemon.config.files import Columns, Files
from aldaemon.records import TaskName


@dataclass(frozen=True)
class Reading:
    task: TaskName
    labels: tuple[str, ...] | None = None
    columns: Columns = field(default_factory=Columns)
    files: Files = field(default_factory=Files)

    @classmethod
    def of(cls, settings: Settings) -> "Reading":
        labels = tuple(settings.labels) if settings.labels else None
        return cls(settings.task, labels, settings.columns, settings.files)
