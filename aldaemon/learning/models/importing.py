"""Making a scikit-learn classifier from its import path, and storing it without pickle."""

import difflib
import inspect
import pkgutil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.config.sections import Model
from aldaemon.errors import ConfigError, short_repr

# Besides what skops trusts by itself and the classifier's own package: trees and the like.
_TRUSTED_PACKAGES = ("sklearn", "scipy", "collections")


def new_estimator(settings: Model, seed: int) -> Any:
    """Nothing is called until the path is known to name an estimator's class."""
    from sklearn.base import BaseEstimator, is_classifier  # slow: a worker starts without it

    path = settings.kind
    try:
        made = pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the module's own code
        raise ConfigError(f"model.kind: cannot import {path}: {error}") from None
    if not (inspect.isclass(made) and issubclass(made, BaseEstimator)):
        raise ConfigError(f"model.kind: {path} is not the class of a scikit-learn estimator")
    try:
        estimator: Any = made(**settings.params)
    except (TypeError, ValueError) as error:
        raise ConfigError(f"model.params: {_complaint(made, settings, error)}") from None
    if not is_classifier(estimator):
        raise ConfigError(f"model.kind: {path} is not a classifier")
    if not any(hasattr(estimator, name) for name in ("predict_proba", "decision_function")):
        raise ConfigError(
            f"model.kind: {path} has neither predict_proba nor decision_function, "
            "so it gives no confidence"
        )
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return estimator.set_params(**dict.fromkeys(unseeded, seed))


def _complaint(made: type, settings: Model, error: Exception) -> str:
    allowed = list(inspect.signature(made).parameters)
    for name in settings.params:
        if name not in allowed:
            spelt = {option.lower(): option for option in allowed}
            close = difflib.get_close_matches(name.lower(), spelt, n=1)
            hint = f" (did you mean {spelt[close[0]]}?)" if close else ""
            return f"{made.__name__} has no {short_repr(name)}{hint}; it takes {', '.join(allowed)}"
    return str(error)


def packed(estimators: list[Any], path: str) -> NDArray[np.uint8]:
    import skops.io  # takes a second, which scoring and the built-in models need not pay

    try:
        return np.frombuffer(skops.io.dumps(estimators), np.uint8)
    except Exception as error:
        raise ConfigError(f"model.kind: skops cannot store a {path}: {error}") from None


def unpacked(data: NDArray[np.uint8], path: str) -> list[Any]:
    import skops.io

    stored = data.tobytes()
    packages = {*_TRUSTED_PACKAGES, _package(path)}
    unknown = skops.io.get_untrusted_types(data=stored)
    if foreign := [name for name in unknown if _package(name) not in packages]:
        raise ConfigError(
            f"model.kind: a stored {path} holds {', '.join(foreign)}, from outside scikit-learn "
            "and its own package, so it is not loaded"
        )
    try:
        estimators: list[Any] = skops.io.loads(stored, trusted=unknown)
    except (ImportError, AttributeError, TypeError) as error:
        raise ConfigError(f"model.kind: cannot load a stored {path}: {error}") from None
    return estimators


def _package(path: str) -> str:
    return path.replace(":", ".").partition(".")[0]
