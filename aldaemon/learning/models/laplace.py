"""Logistic regression with a Laplace prior, which leaves most weights at exactly zero."""

import warnings

import numpy as np
import scipy.sparse

from aldaemon.learning.arrays import Flags
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import columns_to_train
from aldaemon.learning.models.linear import LinearModel


def fit_laplace(
    matrix: Matrix, members: Flags, *, exclusive: bool, c: float, seed: int
) -> LinearModel:
    """Train one binary model for each class. A prior of variance v has `c` = sqrt(v / 2)."""
    # scikit-learn is slow to import, and most projects never need it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    members, mirrored = columns_to_train(members, exclusive=exclusive)
    columns = matrix.compact()[1]
    rows = scipy.sparse.csr_matrix(matrix.for_scikit_learn(columns), dtype=np.float64)
    rows = scipy.sparse.hstack([rows, np.ones((len(matrix), 1))], format="csr")
    found = np.zeros((members.shape[1], rows.shape[1]), np.float32)
    # Classes are trained in turn, because threads would share liblinear's random generator.
    for number, positive in enumerate(members.T):
        positives = int(positive.sum())
        if positives in (0, len(positive)):
            found[number, -1] = np.log((positives + 0.5) / (len(positive) - positives + 0.5))
            continue
        model = LogisticRegression(
            C=c, l1_ratio=1, solver="liblinear", fit_intercept=False, tol=1e-3, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found[number] = model.fit(rows, positive).coef_[0]
    return LinearModel.from_weights(
        columns,
        found[:, :-1],
        found[:, -1],
        mirrored=mirrored,
        link="softmax" if exclusive else "sigmoid",
    )
