"""Settings for the classifier."""

from typing import Literal

from pydantic import Field

from aldaemon.config.section import Section


class Model(Section):
    kind: str = "linear-svm"
    # Absent: the value that suits the kind of model and the task.
    c: float | None = Field(None, gt=0)
    loss: Literal["hinge", "squared_hinge"] | None = None
