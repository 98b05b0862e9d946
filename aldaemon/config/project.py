"""The paths in a project folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from aldaemon.errors import AldaemonError


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def at(cls, folder: Path | str) -> Self:
        project = cls(Path(folder).resolve())
        if not project.config.is_file():
            raise AldaemonError(
                f"{folder} is not a project: it has no aldaemon.toml. "
                "Create one with `aldaemon init DIR --pool FILE --task TASK`."
            )
        return project

    @property
    def config(self) -> Path:
        return self.root / "aldaemon.toml"

    @property
    def labelled(self) -> Path:
        return self.root / "labelled"

    @property
    def batches(self) -> Path:
        return self.root / "batches"

    @property
    def state(self) -> Path:
        return self.root / "state"

    @property
    def ledger(self) -> Path:
        return self.state / "ledger.sqlite3"

    @property
    def artifacts(self) -> Path:
        """The files that the daemon shares with its workers."""
        return self.state / "artifacts"

    @property
    def models(self) -> Path:
        return self.state / "models"

    @property
    def requests(self) -> Path:
        return self.state / "requests"

    @property
    def lock(self) -> Path:
        return self.state / "daemon.lock"

    @property
    def runtime_status(self) -> Path:
        return self.state / "live.json"

    @property
    def tool_answers(self) -> Path:
        """The connector's record of the tool's answered tasks, including deleted ones."""
        return self.state / "tool-answers.json"

    def model(self, which: str) -> Path:
        return self.models / f"{which}.model"

    def make_folders(self) -> None:
        self.labelled.mkdir(exist_ok=True)
        self.batches.mkdir(exist_ok=True)
        self.state.mkdir(mode=0o700, exist_ok=True)
        for folder in (self.artifacts, self.models, self.requests):
            folder.mkdir(exist_ok=True)
