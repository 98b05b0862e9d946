"""The paths in a project folder."""

from pathlib import Path
from typing import Self

from aldaemon.errors import AldaemonError


class Project:
    def __init__(self, root: Path) -> None:
        self.root, self.config = root, root / "aldaemon.toml"
        self.labelled, self.batches = root / "labelled", root / "batches"
        self.state = state = root / "state"
        self.ledger = state / "ledger.sqlite3"
        self.artifacts = state / "artifacts"  # the files that the daemon shares with its workers
        self.models = state / "models"
        self.requests = state / "requests"
        self.redis = state / "redis"  # the files of the project's own server
        self.lock = state / "daemon.lock"
        self.runtime_status = state / "live.json"
        # The connector's record of the tool's answered tasks, including deleted ones.
        self.tool_answers = state / "tool-answers.json"

    @classmethod
    def at(cls, folder: Path | str) -> Self:
        project = cls(Path(folder).resolve())
        if not project.config.is_file():
            raise AldaemonError(
                f"{folder} is not a project: it has no aldaemon.toml. "
                "Create one with `aldaemon init DIR --pool FILE --task TASK`."
            )
        return project

    def model(self, which: str) -> Path:
        return self.models / f"{which}.model"

    def make_folders(self) -> None:
        self.labelled.mkdir(exist_ok=True)
        self.batches.mkdir(exist_ok=True)
        self.state.mkdir(mode=0o700, exist_ok=True)
        for folder in (self.artifacts, self.models, self.requests):
            folder.mkdir(exist_ok=True)
