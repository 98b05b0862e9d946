"""The linear SVM as a scikit-learn estimator. The rounds do without that slow import."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from aldaemon.learning.arrays import Floats
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.solver import TOLERANCE, fit_svm
from aldaemon.learning.scores import Scores


class LaneSVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One-against-all linear SVMs. The result does not depend on the number of threads."""

    def __init__(self, C: float = 1.0, loss: str = "hinge", tol: float = TOLERANCE) -> None:
        self.C = C
        self.loss = loss
        self.tol = tol

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float32)
        self.sparse_ = scipy.sparse.issparse(X)
        self.classes_, codes = np.unique(y, return_inverse=True)
        members = codes[:, None] == np.arange(len(self.classes_))
        self.model_ = fit_svm(
            Matrix.of(X), members, exclusive=True, c=self.C, loss=self.loss, tolerance=self.tol
        )
        return self

    def decision_function(self, X: Any) -> Floats:
        values = self._scores(X).values
        return values[:, 1] - values[:, 0] if len(self.classes_) == 2 else values

    def predict(self, X: Any) -> Any:
        winners = self._scores(X).best()[0]
        return self.classes_[winners]

    def _scores(self, X: Any) -> Scores:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False)
        if scipy.sparse.issparse(X) != self.sparse_:  # the weights lie where the training rows did
            X = scipy.sparse.csr_array(X) if self.sparse_ else X.toarray()
        return self.model_.scores(Matrix.of(X))
