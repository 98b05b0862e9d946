"""Any scikit-learn classifier: one for exclusive classes, else one for each label."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from aldaemon.config.sections import Model
from aldaemon.errors import ConfigError
from aldaemon.learning.arrays import Flags, Floats, Ints, State
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.importing import new_estimator, packed, unpacked
from aldaemon.learning.models.scores import Scores

DENSE_COLUMNS = 2048  # the most sparse columns given to an estimator that needs dense rows
_ROWS_AT_ONCE = 4096
# An estimator that refuses a small class is tried again with each class repeated to these sizes.
_LEAST_CLASS_SIZES = (1, 10, 100)
_FEW_ROWS = 20  # with fewer, an estimator that still refuses is waited for, not blamed


@dataclass
class ImportedModel:
    form: ClassVar[str] = "imported"

    path: str
    columns: NDArray[np.uint32]
    takes_sparse: bool
    probabilistic: bool
    exclusive: bool
    shares: Floats  # of each class in the training rows: the answer where there is no estimator
    estimators: list[Any] = field(default_factory=list)  # None where there was nothing to learn

    @classmethod
    def fit(
        cls,
        settings: Model,
        matrix: Matrix,
        members: Flags,
        *,
        exclusive: bool,
        seed: int,
    ) -> Self:
        blank = new_estimator(settings, seed)
        takes_sparse = bool(blank.__sklearn_tags__().input_tags.sparse)
        columns, counts = np.unique(matrix.indices, return_counts=True)
        if not takes_sparse:
            columns = np.sort(columns[np.argsort(-counts, kind="stable")[:DENSE_COLUMNS]])
        smoothing = members.shape[1] / 2 if exclusive else 1
        shares = ((members.sum(axis=0) + 0.5) / (len(members) + smoothing)).astype(np.float32)
        probabilistic = hasattr(blank, "predict_proba")
        model = cls(settings.kind, columns, takes_sparse, probabilistic, exclusive, shares)
        rows = model._rows(matrix)
        if exclusive:
            codes = members.argmax(axis=1)
            model.estimators = [model._fitted(blank, rows, codes)]
        else:
            model.estimators = [
                model._fitted(blank, rows, codes) for codes in members.T.astype(np.int64)
            ]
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
                answers = self._answers(estimator, rows)
                known = np.isfinite(answers).all(axis=1)
                if self.exclusive:
                    part[known] = self._in_all_columns(answers[known], estimator.classes_)
                else:
                    yes = answers[:, 1] if self.probabilistic else answers[:, 1] - answers[:, 0]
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
        refusals: list[Exception] = []
        for least in _LEAST_CLASS_SIZES:
            if refusals and least <= sizes[codes].min():
                continue
            chosen = np.repeat(np.arange(len(codes)), -(-least // sizes[codes]))
            try:
                estimator = clone(blank).fit(rows[chosen], codes[chosen])
                self._answers(estimator, rows[:1])
            except Exception as error:  # other people's code, which may raise anything
                refusals.append(error)
            else:
                return estimator
        if len(codes) < _FEW_ROWS:
            return None
        raise ConfigError(f"model: {self.path} cannot be trained: {refusals[0]}")

    def _answers(self, estimator: Any, rows: Any) -> Floats:
        """A column for each of the estimator's own classes."""
        with np.errstate(all="ignore"):
            if self.probabilistic:
                answers = np.clip(estimator.predict_proba(rows), 0, 1).astype(np.float32)
            else:
                answers = np.asarray(estimator.decision_function(rows), np.float32)
        if answers.ndim == 1:
            answers = Scores.of(answers[:, None], mirrored=True).values
        if answers.shape[1] != len(estimator.classes_):
            raise ValueError("it does not give one score for each class")
        return np.asarray(answers)

    def _in_all_columns(self, answers: Floats, classes: Ints) -> Floats:
        spread = np.zeros((len(answers), len(self.shares)), np.float32)
        if not self.probabilistic:  # a class without examples comes last
            spread += answers.min(axis=1, keepdims=True) - 1
        spread[:, classes] = answers
        return spread
