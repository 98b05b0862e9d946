"""Settings for the classifier."""

import difflib
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from aldaemon.config.section import Section
from aldaemon.errors import short_repr

# Each built-in kind, with the settings that it reads.
KINDS = {
    "linear-svm": ("c", "loss"),
    "gaussian-svm": ("c", "gamma"),
    "maxent": ("c",),
    "bayesian-logistic": ("c", "prior"),
}
# For settings that are absent. Any that is not here is chosen by cross-validation.
DEFAULTS: dict[str, dict[str, Any]] = {
    "linear-svm": {"c": 1.0, "loss": "hinge"},
    "linear-svm for sentences": {"c": 3.0, "loss": "squared_hinge"},
    "maxent": {"c": 10.0},
    "bayesian-logistic": {"prior": "gaussian"},
}


class Model(Section):
    kind: str = "linear-svm"
    # Absent: the value that suits the kind of model and the task.
    c: float | None = Field(None, ge=1e-6, le=1e6)
    loss: Literal["hinge", "squared_hinge"] | None = None
    gamma: float | None = Field(None, gt=0, le=1e6)
    prior: Literal["gaussian", "laplace"] | None = None
    # The constructor's arguments, when `kind` is an import path.
    params: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("kind")
    @classmethod
    def _built_in_or_importable(cls, kind: str) -> str:
        parts = kind.replace(":", ".", 1).split(".")
        if kind in KINDS or (len(parts) > 1 and all(part.isidentifier() for part in parts)):
            return kind
        close = difflib.get_close_matches(kind.lower(), KINDS, n=1)
        raise ValueError(
            f"should be {', '.join(KINDS)} or an import path such as "
            f"sklearn.naive_bayes.ComplementNB, got {short_repr(kind)}"
            + (f" (did you mean {close[0]}?)" if close else "")
        )

    @model_validator(mode="after")
    def _no_unread_settings(self) -> Self:
        read = KINDS.get(self.kind, ("params",))
        for key in ("c", "loss", "gamma", "prior", "params"):
            if getattr(self, key) and key not in read:
                raise ValueError(
                    f'{key} is not a setting of "{self.kind}", which takes {" and ".join(read)}'
                )
        return self

    @property
    def is_svm(self) -> bool:
        return self.kind in ("linear-svm", "gaussian-svm")

    @property
    def is_imported(self) -> bool:
        return self.kind not in KINDS
