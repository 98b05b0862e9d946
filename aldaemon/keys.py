"""A project's names in Redis."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    project: str

    @property
    def annotations(self) -> str:
        return f"aldaemon:{self.project}:annotations"

    @property
    def events(self) -> str:
        return f"aldaemon:{self.project}:events"

    @property
    def workers(self) -> str:
        """The channel on which workers report. Unlike a key, it costs no write to disk."""
        return f"aldaemon:{self.project}:workers"

    @property
    def round_queue(self) -> str:
        return f"aldaemon.{self.project}.rounds"

    @property
    def background_queue(self) -> str:
        return f"aldaemon.{self.project}.background"
