"""The rules that Vlachos compares with, alone and combined."""

import numpy as np
import pytest

from aldaemon.config.loading import validated
from aldaemon.config.settings import Recipe
from aldaemon.config.stopping import Stopping
from aldaemon.errors import ConfigError
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.evidence import measure
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.imported import check_model
from aldaemon.learning.round_types import Evidence, Labelled, RoundRequest
from aldaemon.learning.stopping.curve import Point
from aldaemon.learning.stopping.rule import decide
from aldaemon.learning.trained import Trained
from tests.learning.models.problems import passing_through


def curve(signals, confidences=None, kappa=0.9):
    return [
        Point(
            number,
            50 * number,
            50 * number,
            1,
            Evidence(confidence, {"previous": kappa}, signals=own),
        )
        for number, (own, confidence) in enumerate(
            zip(signals, confidences or [1.0] * len(signals), strict=True), 1
        )
    ]


def stops(points, **settings):
    return [decide(points[: end + 1], Stopping(**settings)).stop for end in range(len(points))]


def test_the_margin_is_empty_once_the_nearest_item_is_on_its_edge():
    points = curve([{}, {"nearest_margin": 0.97}, {"nearest_margin": 0.99}])
    assert stops(points, rules="empty-margin") == [None, None, "empty_margin"]
    assert stops(points) == [None] * 3


def test_low_entropy_needs_a_batch_that_is_both_certain_and_right():
    batches = [(0.5, 0), (0.05, 1), (0.05, 0)]
    points = curve([{"batch_entropy": each, "batch_errors": errors} for each, errors in batches])
    assert stops(points, rules="low-entropy") == [None, None, "low_entropy"]
    assert stops(points, rules="low-entropy", max_entropy=0.01) == [None] * 3


def test_a_committee_stops_when_it_agrees():
    points = curve([{"committee_agreement": kappa} for kappa in (0.9, 0.995)])
    assert stops(points, rules="committee-agreement") == [None, "committee_agreement"]


def test_stabilising_predictions_averages_the_last_three_kappas():
    points = curve([{}, *({"stability": kappa} for kappa in (1, 1, 0.96, 1, 0.98, 0.995))])
    assert stops(points, rules="stabilising-predictions") == [None] * 6 + [
        "stabilising_predictions"
    ]


def test_a_restarted_curve_starts_the_window_again():
    points = curve([{"stability": 1}] * 6)
    for point in points[2:]:
        point.segment = 2
    assert [bool(stop) for stop in stops(points, rules="stabilising-predictions")] == [0] * 5 + [1]


def test_the_guard_keeps_other_criteria_from_stopping_a_model_that_predicts_one_class():
    points = curve([{"stability": 1, "nearest_margin": 1}] * 4, kappa=None)
    for rule in ("stabilising-predictions", "empty-margin"):
        assert stops(points, rules=rule) == [None] * 4
        assert stops(points, rules=rule, guard=False)[-1] == rule.replace("-", "_")


def test_rules_combine_by_any_or_all():
    margins = [{"nearest_margin": margin} for margin in (0, 1, 0, 0, 1)]
    points = curve(margins, [5, 4, 3, 2, 1])
    both = {"rules": ["confidence", "empty-margin"], "guard": False}
    assert stops(points, **both) == [None, "empty_margin", None, *["confidence_fell"] * 2]
    assert stops(points, **both, combine="all") == [None] * 4 + ["confidence_fell"]
    assert stops(points, rules="empty-margin", guard=False)[3] is None


def test_a_change_of_parameters_restarts_the_curve_but_a_search_that_keeps_them_does_not():
    points = curve([{}] * 4, [4, 3, 2, 1])
    for point, rows in zip(points, (0, 0, 200, 200), strict=True):
        point.evidence.tuning = {"c": 4.0, "rows": rows}
    assert stops(points, guard=False)[-1] == "confidence_fell"
    for point in points[2:]:
        point.evidence.tuning["c"] = 1.0
    verdict = decide(points, Stopping(guard=False))
    assert (verdict.stop, verdict.falls, verdict.peak_round) == (None, 1, 3)


@pytest.mark.parametrize(
    ("rule", "settings", "why"),
    [
        ("empty-margin", {"model": {"kind": "maxent"}}, "reads an SVM's margin"),
        ("empty-margin", {"selection": {"strategy": "random"}}, "least certain items"),
        ("empty-margin", {"task": "spans"}, "sentence selection"),
        ("low-entropy", {}, "needs probabilities"),
        ("low-entropy", {"model": {"kind": "sklearn.svm.LinearSVC"}}, "no predict_proba"),
        ("committee-agreement", {}, 'needs selection.strategy = "committee"'),
        ("margin", {}, "should be 'confidence', 'empty-margin'"),
    ],
)
def test_a_rule_that_cannot_work_is_rejected_with_the_reason(rule, settings, why):
    values = {"task": "single-label", "stopping": {"rules": [rule]}, **settings}
    with pytest.raises(ConfigError, match=why):
        check_model(validated(Recipe, values, source="test"))


@pytest.mark.parametrize("seed", range(4))
def test_stabilising_predictions_stops_when_small_text_does(seed):
    theirs = pytest.importorskip("small_text.stopping_criteria.kappa").KappaAverage(3)
    generator, classes = np.random.default_rng(seed), ("a", "b", "c")
    trained = Trained(Recipe(task="single-label"), classes, passing_through(3))
    predictions, points, references, expected = np.zeros(600, int), [], {}, []
    # It starts on one class, as a model with a rare class does, and then changes less and less.
    for number, changes in enumerate([0, 0, 0, 0, 400, 30, *generator.integers(0, 12, 20)], 1):
        predictions = predictions.copy()
        predictions[generator.integers(0, 600, changes)] = generator.integers(0, 3, changes)
        corpus = Corpus([Block(Matrix.of(np.eye(3)[predictions]))])
        request = RoundRequest(number, Labelled(), [], list(range(600)), 1, references=references)
        evidence, packed = measure(trained, None, corpus, request)
        points.append(Point(number, number, number, 1, evidence))
        references = {"previous": packed}
        expected.append(theirs.stop(predictions=predictions))
    found = stops(points, rules="stabilising-predictions", guard=False)
    assert [bool(stop) for stop in found] == expected
