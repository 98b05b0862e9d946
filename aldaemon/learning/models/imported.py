"""Any scikit-learn classifier, named by its import path and stored without pickle."""

import difflib
import inspect
import pkgutil
import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from aldaemon.config.sections import Model
from aldaemon.config.settings import Recipe
from aldaemon.errors import ConfigError, short_repr
from aldaemon.learning.arrays import Flags, Floats, Ints, State, one_hot
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Classifier, Scores

DENSE_COLUMNS = 2048  # the most sparse columns given to an estimator that needs dense rows
_ROWS_AT_ONCE = 4096
# If an estimator rejects a small class, its examples are repeated up to each of these sizes.
_MIN_CLASS_SIZES = (1, 10, 100)
_FEW_ROWS = 20  # with fewer rows, a failure to train is not yet reported as an error
# A stored model may use these packages, its classifier's own, and what skops trusts by default.
_TRUSTED_PACKAGES = ("sklearn", "scipy", "collections")


@dataclass
class ImportedModel(Classifier):
    """One estimator for exclusive classes, or else one for each label."""

    form: ClassVar[str] = "imported"

    path: str
    columns: NDArray[np.uint32]
    takes_sparse: bool
    probabilistic: bool
    exclusive: bool
    shares: Floats  # each class's share of the training rows, used where there is no estimator
    estimators: list[Any] = field(default_factory=list)  # None where there was nothing to learn

    @classmethod
    def fit(
        cls, settings: Model, matrix: Matrix, members: Flags, *, exclusive: bool, seed: int
    ) -> Self:
        blank = _new_estimator(settings, seed)
        takes_sparse = bool(blank.__sklearn_tags__().input_tags.sparse)
        columns, counts = np.unique(matrix.indices, return_counts=True)
        if not takes_sparse:
            columns = np.sort(columns[np.argsort(-counts, kind="stable")[:DENSE_COLUMNS]])
        smoothing = members.shape[1] / 2 if exclusive else 1
        shares = ((members.sum(axis=0) + 0.5) / (len(members) + smoothing)).astype(np.float32)
        probabilistic = hasattr(blank, "predict_proba")
        model = cls(settings.kind, columns, takes_sparse, probabilistic, exclusive, shares)
        rows = model._rows(matrix)
        targets = [members.argmax(axis=1)] if exclusive else list(members.T.astype(np.int64))
        model.estimators = [model._fitted(blank, rows, codes) for codes in targets]
        return model

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**{**state, "estimators": unpacked(state["estimators"], state["path"])})

    def state(self) -> State:
        return vars(self) | {"estimators": packed(self.estimators, self.path)}

    def scores(self, matrix: Matrix) -> Scores:
        values = np.empty((len(matrix), len(self.shares)), np.float32)
        values[:] = self.shares if self.probabilistic else 2 * self.shares - 1
        for start in range(0, len(matrix), _ROWS_AT_ONCE):
            part = values[start : start + _ROWS_AT_ONCE]
            rows = self._rows(matrix.take(np.arange(start, start + len(part))))
            for number, estimator in enumerate(self.estimators):
                if estimator is None:
                    continue
                outputs = self._outputs(estimator, rows)
                known = np.isfinite(outputs).all(axis=1)
                if self.exclusive:
                    part[known] = self._in_all_columns(outputs[known], estimator.classes_)
                else:
                    yes = outputs[:, 1] if self.probabilistic else outputs[:, 1] - outputs[:, 0]
                    part[known, number] = yes[known]
        return Scores(values, self.probabilistic)

    def _rows(self, matrix: Matrix) -> Any:
        rows = matrix.for_scikit_learn(self.columns)
        return rows.toarray() if scipy.sparse.issparse(rows) and not self.takes_sparse else rows

    def _fitted(self, blank: Any, rows: Any, codes: Ints) -> Any:
        from sklearn.base import clone

        sizes = np.bincount(codes)
        if np.count_nonzero(sizes) < 2 or not rows.shape[1] or not abs(rows).sum():
            return None
        errors: list[Exception] = []
        for least in _MIN_CLASS_SIZES:
            if errors and least <= sizes[codes].min():
                continue
            chosen = np.repeat(np.arange(len(codes)), -(-least // sizes[codes]))
            try:
                estimator = clone(blank).fit(rows[chosen], codes[chosen])
                self._outputs(estimator, rows[:1])
            except Exception as error:  # third-party code may raise anything
                errors.append(error)
            else:
                return estimator
        if len(codes) < _FEW_ROWS:
            return None
        raise ConfigError(f"model: {self.path} cannot be trained: {errors[0]}")

    def _outputs(self, estimator: Any, rows: Any) -> Floats:
        """Return a column for each class that the estimator knows."""
        with np.errstate(all="ignore"):
            if self.probabilistic:
                outputs = np.clip(estimator.predict_proba(rows), 0, 1).astype(np.float32)
            else:
                outputs = np.asarray(estimator.decision_function(rows), np.float32)
        if outputs.ndim == 1:
            outputs = Scores.of(outputs[:, None], mirrored=True).values
        if outputs.shape[1] != len(estimator.classes_):
            raise ValueError("it does not give one score for each class")
        return np.asarray(outputs)

    def _in_all_columns(self, outputs: Floats, classes: Ints) -> Floats:
        spread = np.zeros((len(outputs), len(self.shares)), np.float32)
        if not self.probabilistic:  # a class without examples scores lowest
            spread += outputs.min(axis=1, keepdims=True) - 1
        spread[:, classes] = outputs
        return spread


def check_model(recipe: Recipe) -> None:
    """Try an imported classifier on a small made-up problem, before anyone labels for it.

    Raises ConfigError unless it can be created, trained, stored and loaded.
    """
    settings = recipe.model
    if not settings.is_imported:
        return
    estimator = _new_estimator(settings, recipe.seed)
    if "low-entropy" in recipe.stopping.rules and not hasattr(estimator, "predict_proba"):
        raise ConfigError(
            f'stopping.rules: "low-entropy" needs probabilities, and {settings.kind} '
            "has no predict_proba"
        )
    positive_only = estimator.__sklearn_tags__().input_tags.positive_only
    if positive_only and recipe.features.kind not in (None, "words"):
        raise ConfigError(
            f"model.kind: {settings.kind} cannot take negative values, which the features "
            f'"{recipe.features.kind}" contain; for texts, set features.kind = "words"'
        )
    members = one_hot(np.arange(120) % 2, 2)
    rows = np.random.default_rng(0).random((len(members), 8)) + np.tile(members, 4)
    with warnings.catch_warnings(action="ignore"):
        model = ImportedModel.fit(
            settings, Matrix.of(rows), members, exclusive=True, seed=recipe.seed
        )
        ImportedModel.restore(model.state())


def _new_estimator(settings: Model, seed: int) -> Any:
    """Create the estimator. Nothing is called until the path is known to name an estimator."""
    from sklearn.base import BaseEstimator, is_classifier  # slow to import

    path = settings.kind
    try:
        estimator_class = pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the module's own code
        raise ConfigError(f"model.kind: cannot import {path}: {error}") from None
    if not (inspect.isclass(estimator_class) and issubclass(estimator_class, BaseEstimator)):
        raise ConfigError(f"model.kind: {path} is not the class of a scikit-learn estimator")
    try:
        estimator: Any = estimator_class(**settings.params)
    except (TypeError, ValueError) as error:
        cause = _describe_error(estimator_class, settings, error)
        raise ConfigError(f"model.params: {cause}") from None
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


def _describe_error(estimator_class: type, settings: Model, error: Exception) -> str:
    allowed = list(inspect.signature(estimator_class).parameters)
    for name in settings.params:
        if name not in allowed:
            by_lower_case = {option.lower(): option for option in allowed}
            close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
            hint = f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
            return (
                f"{estimator_class.__name__} has no {short_repr(name)}{hint}; "
                f"it takes {', '.join(allowed)}"
            )
    return str(error)


def packed(estimators: list[Any], path: str) -> NDArray[np.uint8]:
    import skops.io  # takes a second to import, and the built-in models do not need it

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
            f"model.kind: a stored {path} contains {', '.join(foreign)}, which is not part of "
            "scikit-learn or of the classifier's own package, so it is not loaded"
        )
    try:
        estimators: list[Any] = skops.io.loads(stored, trusted=unknown)
    except (ImportError, AttributeError, TypeError) as error:
        raise ConfigError(f"model.kind: cannot load a stored {path}: {error}") from None
    return estimators


def _package(path: str) -> str:
    return path.replace(":", ".").partition(".")[0]
