"""Each solver finds what scikit-learn finds for the same objective."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

from aldaemon import load_model
from aldaemon.learning import compiled
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import gaussian_svm
from aldaemon.learning.models.gaussian_svm import fit_gaussian
from aldaemon.learning.models.laplace import fit_laplace
from aldaemon.learning.models.linear_svm import TOLERANCE, fit_svm
from aldaemon.learning.models.maxent import fit_maxent
from tests.learning.models.problems import one_hot, problem, with_bias

RELEASED = Path(__file__).parents[2] / "fixtures" / "gaussian-model"
LAYOUTS = pytest.mark.parametrize("layout", ["sparse", "dense", "mixed"])
CLASSES = pytest.mark.parametrize("classes", [2, 3, 40])


def margins(model, matrix):
    values = model.scores(matrix).values
    return values[:, 1] - values[:, 0] if values.shape[1] == 2 else values


@LAYOUTS
@CLASSES
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_linear_svm_is_liblinears(loss, classes, layout):
    matrix, table, codes = problem(classes, layout)
    unseen, unseen_table, _ = problem(classes, layout, seed=1)
    exact = LinearSVC(loss=loss, tol=1e-6, max_iter=10**6, random_state=0).fit(table, codes)
    for tolerance, bound in ((1e-4, 2e-3), (TOLERANCE, 0.06)):
        svm = fit_svm(matrix, one_hot(codes), exclusive=True, loss=loss, tolerance=tolerance)
        assert margins(svm, unseen) == pytest.approx(
            exact.decision_function(unseen_table), abs=bound
        )


@pytest.mark.parametrize(
    "fit",
    [
        lambda *data: fit_svm(*data, exclusive=True),
        lambda *data: fit_maxent(*data, exclusive=False, variance=10),
        lambda *data: fit_maxent(*data, exclusive=True, variance=10),
        lambda *data: fit_gaussian(*data, exclusive=True, c=4, gamma=0.5),
    ],
)
@pytest.mark.parametrize(("classes", "layout"), [(3, "sparse"), (40, "mixed")])
def test_neither_threads_nor_addresses_change_a_bit(fit, classes, layout, monkeypatch):
    matrix, _, codes = problem(classes, layout)
    found, litter = [], []
    for threads in (2, 1) * 10:
        litter.append(np.zeros(3 * len(litter) + 1))  # so that arrays lie elsewhere each time
        monkeypatch.setattr(compiled, "thread_count", lambda threads=threads: threads)
        found.append(fit(matrix, one_hot(codes)).scores(matrix).values.tobytes())
    assert len(set(found)) == 1


@LAYOUTS
@CLASSES
@pytest.mark.parametrize("variance", [1, 300])
def test_maxent_is_multinomial_logistic_regression(variance, classes, layout):
    matrix, table, codes = problem(classes, layout)
    unseen, unseen_table, _ = problem(classes, layout, seed=1)
    exact = LogisticRegression(C=variance, fit_intercept=False, tol=1e-9, max_iter=5000)
    expected = exact.fit(with_bias(table), codes).predict_proba(with_bias(unseen_table))
    found = fit_maxent(matrix, one_hot(codes), exclusive=True, variance=variance).scores(unseen)
    assert found.probabilistic
    assert found.values == pytest.approx(expected, abs=0.03)
    assert np.abs(found.values - expected).mean() < 0.004


def test_multi_label_maxent_is_a_binary_model_for_each_label():
    matrix, table, codes = problem(20)
    members = one_hot(codes) | one_hot((codes + 1) % 20)
    model = fit_maxent(matrix, members, exclusive=False, variance=10)
    for label in (0, 19):
        exact = LogisticRegression(C=10, fit_intercept=False, tol=1e-9, max_iter=5000)
        exact.fit(with_bias(table), members[:, label])
        expected = exact.predict_proba(with_bias(table))[:, 1]
        assert model.scores(matrix).values[:, label] == pytest.approx(expected, abs=0.01)


@LAYOUTS
def test_a_laplace_prior_is_the_lasso(layout):
    matrix, table, codes = problem(2, layout)
    model = fit_laplace(matrix, one_hot(codes), exclusive=True, c=1, seed=0)
    exact = LogisticRegression(
        l1_ratio=1, solver="saga", fit_intercept=False, tol=1e-7, max_iter=10**4
    ).fit(with_bias(table), codes)
    expected = exact.predict_proba(with_bias(table))
    assert model.scores(matrix).values == pytest.approx(expected, abs=0.01)
    assert np.count_nonzero(model.sparse) + np.count_nonzero(model.dense) < 40


@LAYOUTS
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("precomputed_rows", [1000, 0])
def test_the_gaussian_svm_scores_as_svc_does(precomputed_rows, classes, layout, monkeypatch):
    monkeypatch.setattr(gaussian_svm, "PRECOMPUTED_ROWS", precomputed_rows)
    matrix, table, codes = problem(classes, layout)
    unseen, unseen_table, _ = problem(classes, layout, seed=1)
    model = fit_gaussian(matrix, one_hot(codes), exclusive=True, c=2, gamma=0.7)
    found = margins(model, unseen).reshape(len(unseen), -1)[:, -1]
    exact = SVC(C=2, gamma=0.7, tol=1e-5).fit(table, codes == classes - 1)
    assert found == pytest.approx(exact.decision_function(unseen_table), abs=2e-3)


@pytest.mark.parametrize("name", ["two-classes", "three-classes"])
def test_a_gaussian_svm_that_the_first_release_saved_predicts_as_it_did(name):
    expected = json.loads((RELEASED / "predictions.json").read_bytes())[name]
    found = load_model(RELEASED / f"{name}.model").predict_with_confidence(list(expected))
    assert list(found) == [
        (label, pytest.approx(confidence, abs=1e-5)) for label, confidence in expected.values()
    ]


def test_the_gaussian_svm_scores_a_big_pool_in_little_memory():
    matrix, _, codes = problem(2, "mixed", rows=600)
    model = fit_gaussian(matrix, one_hot(codes), exclusive=True, c=1, gamma=4)
    pool = Matrix.stack([matrix] * 100)
    tracemalloc.start()
    values = model.scores(pool).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    whole_table = 4 * len(pool) * len(model.support)
    assert peak < whole_table / 20
    assert (values.reshape(100, 600, 2) == model.scores(matrix).values).all()
