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
    # The features are made from text, so a record's `vector` is just another field.
    ignore_vectors: bool = False

    @classmethod
    def of(cls, settings: Settings) -> "Reading":
        labels = tuple(settings.labels) if settings.labels else None
        ignore_vectors = settings.features.kind not in (None, "vectors")
        return cls(settings.task, labels, settings.columns, settings.files, ignore_vectors)
