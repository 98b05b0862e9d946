"""Settings for when to stop."""

from pydantic import Field

from aldaemon.config.rules import Rules


class Stopping(Rules):
    falls: int = Field(3, ge=1)
    guard: bool = True
    when_settled: bool = False
    budget: int | None = Field(None, ge=1)
