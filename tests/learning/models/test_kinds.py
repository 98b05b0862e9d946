"""What holds for every kind of model."""

import json

import numpy as np
import pytest

from aldaemon.config.loading import validated
from aldaemon.config.sections import Model
from aldaemon.config.settings import Recipe
from aldaemon.errors import ConfigError
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import classifier_state, fit_classifier, restore_classifier
from aldaemon.learning.models.imported import check_model, packed, unpacked
from aldaemon.learning.models.tuning import tuned
from tests.learning.models.problems import one_hot, problem

FOREST = {"kind": "sklearn.ensemble.RandomForestClassifier", "params": {"n_estimators": 8}}
KINDS = {
    "linear": {},
    "gaussian": {"kind": "gaussian-svm"},
    "maxent": {"kind": "maxent"},
    "bayes": {"kind": "bayesian-logistic"},
    "laplace": {"kind": "bayesian-logistic", "prior": "laplace"},
    "forest": FOREST,
    "margins": {"kind": "sklearn.linear_model:SGDClassifier"},
    "dense-only": {"kind": "sklearn.naive_bayes.GaussianNB"},
    "neighbours": {"kind": "sklearn.neighbors.KNeighborsClassifier"},
    "folds": {"kind": "sklearn.calibration.CalibratedClassifierCV"},
}
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore:The least populated class"
)
EVERY_KIND = pytest.mark.parametrize("kind", KINDS)
EITHER_TASK = pytest.mark.parametrize("exclusive", [True, False])


def fit(kind, matrix, members, exclusive=True, seed=0):
    return fit_classifier(Model(**KINDS[kind]), matrix, members, exclusive=exclusive, seed=seed)


def as_stored(state):
    """What comes back from disk: read-only arrays of plain numbers, and JSON values."""
    if isinstance(state, dict):
        return {key: as_stored(value) for key, value in state.items()}
    if isinstance(state, np.ndarray):
        return np.frombuffer(state.tobytes(), state.dtype).reshape(state.shape)
    return json.loads(json.dumps(state))


@EVERY_KIND
@EITHER_TASK
def test_it_learns_repeats_itself_and_comes_back_from_its_state(kind, exclusive):
    matrix, _, codes = problem(3, "mixed")
    unseen, _, truth = problem(3, "mixed", seed=1)
    model = fit(kind, matrix, one_hot(codes), exclusive)
    scores = model.scores(unseen)
    assert (scores.values.argmax(axis=1) == truth).mean() > 0.6
    restored = restore_classifier(as_stored(classifier_state(model)))
    for other in (restored, fit(kind, matrix, one_hot(codes), exclusive)):
        assert (other.scores(unseen).values == scores.values).all()
        assert other.scores(unseen).probabilistic == scores.probabilistic
    assert model.scores(unseen.take(np.arange(0))).values.shape == (0, 3)


@pytest.mark.parametrize("kind", ["linear", "gaussian", "maxent"])
@pytest.mark.parametrize("classes", [2, 7, 40])
def test_a_rows_confidence_does_not_depend_on_where_the_pool_is_cut(kind, classes):
    matrix, _, codes = problem(classes, "mixed")
    model = fit(kind, matrix, one_hot(codes))
    parts = [matrix.take(rows) for rows in np.split(np.arange(len(matrix)), [1, 14, 149])]
    cut = np.concatenate([model.scores(part).best()[1] for part in parts])
    assert (cut == model.scores(matrix).best()[1]).all()


def untidy(case):
    matrix, _, codes = problem(2, rows=30)
    nothing = (np.zeros(31, np.int64), np.empty(0), np.empty(0))
    return {
        "a class of one": (matrix, one_hot(np.where(np.arange(30) == 7, 2, codes))),
        "a class of none": (matrix, one_hot(codes * 2)),
        "one class only": (matrix, one_hot(codes * 0, 3)),
        "two rows": (matrix.take(np.arange(2)), one_hot(codes[:2])),
        "no rows": (matrix.take(np.arange(0)), one_hot(codes[:0], 3)),
        "equal rows": (matrix.take(np.zeros(30, np.int64)), one_hot(codes)),
        "all zeros": (Matrix.of_sparse(*nothing, 60), one_hot(codes)),
        "no columns": (Matrix.of_sparse(*nothing, 0), one_hot(codes)),
    }[case]


@EVERY_KIND
@EITHER_TASK
@pytest.mark.parametrize(
    "case",
    [
        *("a class of one", "a class of none", "one class only", "two rows", "no rows"),
        *("equal rows", "all zeros", "no columns"),
    ],
)
def test_it_survives_untidy_labels(kind, exclusive, case):
    matrix, members = untidy(case)
    pool = problem(2, rows=10, seed=1)[0] if matrix.width else matrix
    scores = fit(kind, matrix, members, exclusive).scores(pool)
    decisions, confidence = scores.best() if exclusive else scores.each()
    assert scores.values.shape == (len(pool), members.shape[1])
    assert np.isfinite(confidence).all()
    assert (confidence >= 0).all()
    if case == "one class only":
        assert (decisions == (0 if exclusive else [True, False, False])).all()
    if case == "a class of none":
        assert not (decisions == 1 if exclusive else decisions[:, 1]).any()


def test_an_imported_classifier_takes_the_projects_seed():
    matrix, _, codes = problem(2)
    first, second = (fit("forest", matrix, one_hot(codes), seed=seed) for seed in (0, 1))
    assert (first.scores(matrix).values != second.scores(matrix).values).any()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"kind": "max-ent"}, r"did you mean maxent\?"),
        ({"kind": "maxent", "loss": "hinge"}, 'loss is not a setting of "maxent"'),
        ({"params": {"C": 1}}, 'params is not a setting of "linear-svm"'),
        ({**FOREST, "c": 1.0}, "which takes params"),
        ({"kind": "sklearn.svm.Linear"}, "cannot import sklearn.svm.Linear"),
        ({"kind": "absent_package.Model"}, "No module named"),
        ({"kind": "builtins.print"}, "not the class of a scikit-learn estimator"),
        ({"kind": "sklearn.linear_model.Ridge"}, "not a classifier"),
        ({"kind": "sklearn.svm.SVC", "params": {"c": 1}}, r"no 'c' \(did you mean C\?\)"),
        ({"kind": "sklearn.svm.SVC", "params": {"C": -1}}, "'C' parameter of SVC must be"),
        ({"kind": "sklearn.multiclass.OneVsRestClassifier"}, "missing 1 required"),
        ({"kind": "sklearn.naive_bayes.ComplementNB"}, 'set features.kind = "words"'),
    ],
)
def test_a_wrong_model_is_rejected_with_the_cause(settings, complaint):
    values = {"task": "single-label", "model": settings, "features": {"kind": "embeddings"}}
    with pytest.raises(ConfigError, match=complaint):
        check_model(validated(Recipe, values, source="test"))


def test_a_stored_model_with_parts_from_another_package_is_not_loaded():
    with pytest.raises(ConfigError, match=r"json\.decoder\.JSONDecodeError|json\.dumps"):
        unpacked(packed([json.dumps], "sklearn.svm.SVC"), "sklearn.svm.SVC")


def stripes(rows):
    """Points on a circle, whose class changes too often for a wide kernel."""
    angles = np.random.default_rng(0).random(rows) * 2 * np.pi
    codes = (np.sin(5 * angles) > 0).astype(int)
    return Matrix.of(np.column_stack([np.cos(angles), np.sin(angles)])), one_hot(codes)


def tuning(rows, earlier, **settings):
    model = Model(kind="gaussian-svm", **settings)
    chosen, record = tuned(model, *stripes(rows), earlier, exclusive=True, seed=0)
    assert (chosen.c, chosen.gamma) == (model.c or record["c"], model.gamma or record["gamma"])
    return record


def test_parameters_are_searched_at_the_milestones_and_kept_between():
    start = tuning(100, None)
    assert start == {"c": 4, "gamma": 0.5, "rows": 0}
    searched = tuning(200, start)
    assert searched["gamma"] > 0.5
    assert searched["rows"] == 200
    poor = {"c": 1.0, "gamma": 0.125, "rows": 200.0}
    assert tuning(999, poor) == poor
    assert tuning(1000, poor)["gamma"] > 0.5
    assert tuning(3000, poor | {"rows": 1000.0}) == poor | {"rows": 1000}


def test_parameters_that_the_user_gave_are_not_searched():
    assert tuning(200, None, c=2.0).keys() == {"gamma", "rows"}
    assert tuning(200, None, c=2.0, gamma=0.1) == {}
