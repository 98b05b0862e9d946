"""Settings for a live annotation tool."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from aldaemon.config.section import Section
from aldaemon.config.tools import TOOLS, connectable, one_of
from aldaemon.errors import short_repr


class Connector(Section):
    kind: str
    url: str
    # The number in the project's address. For Argilla, the dataset's name or id.
    project: str | int
    token_env: str = "ALDAEMON_TOOL_TOKEN"
    token_file: str | None = None
    # The Label Studio tag or Argilla question that takes the labels, where several could.
    question: str | None = None
    suggestions: bool = True
    poll_seconds: float = Field(2, gt=0, le=3600)
    timeout_seconds: float = Field(30, gt=0, le=3600)

    @field_validator("kind")
    @classmethod
    def _names_a_tool(cls, kind: str) -> str:
        return one_of(connectable(), kind)

    @field_validator("url")
    @classmethod
    def _address_of_a_server(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("should be an address such as http://localhost:8080")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("should be the tool's address alone, with no password, '?' or '#'")
        return parts.geturl().rstrip("/")

    @model_validator(mode="after")
    def _names_a_project(self) -> Self:
        if TOOLS[self.kind].projects == "by number" and not str(self.project).isdecimal():
            raise ValueError(
                f"project should be the number in the project's address, got {short_repr(self.project)}"
            )
        return self
