"""Settings for a live annotation tool."""

from typing import Literal

from aldaemon.config.section import Section


class Connector(Section):
    kind: Literal["label-studio", "doccano", "argilla"]
    url: str
    project: str | int
