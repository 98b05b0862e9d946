"""What a check is given, and what it finds."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.reporting.status import Status


class Finding(Struct):
    level: Literal["ok", "warning", "fault"]  # a fault keeps the project from working
    message: str
    remedy: str | None = None  # where the message does not already say it
    check: str = ""


@dataclass(frozen=True)
class CheckContext:
    project: Project
    settings: Settings
    status: Status
