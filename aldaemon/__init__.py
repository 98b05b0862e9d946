"""An active-learning service: what to label next, and when to stop."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aldaemon.errors import AldaemonError
    from aldaemon.predictor import ModelBehindWarning, Predicted, Predictor, load_model

# Both libraries report to their makers unless told before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__all__ = ["AldaemonError", "ModelBehindWarning", "Predicted", "Predictor", "load_model"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line and the daemon never load the maths.
    if name not in __all__:
        raise AttributeError(f"module 'aldaemon' has no attribute {name!r}")
    module = "errors" if name == "AldaemonError" else "predictor"
    return getattr(import_module(f"aldaemon.{module}"), name)
