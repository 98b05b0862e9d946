"""Vlachos's equations, on cases worked out by hand."""

import numpy as np
import pytest

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.evidence import measure
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.models.gaussian_svm import GaussianModel
from aldaemon.learning.models.linear import LinearModel
from aldaemon.learning.round_types import Labelled, RoundRequest
from aldaemon.learning.trained import Trained
from tests.learning.models.problems import passing_through


def floats(rows):
    return np.array(rows, np.float32)


def test_equation_1_sums_over_the_support_vectors():
    support, coefficients = Matrix.of(floats([[0, 0], [2, 0]])), floats([[1.5], [-0.5]])
    model = GaussianModel(support, coefficients, floats([1]), 0.25, True)
    winners, margins = model.scores(Matrix.of(floats([[0, 0]]))).best()
    # 1.5 e^0 - 0.5 e^-1, and an intercept of 1
    assert (winners[0], margins[0]) == (1, pytest.approx(2.31606, abs=1e-5))


def test_equations_3_and_4_give_probabilities():
    logistic = Scores.of(floats([[np.log(3)]]), "softmax", mirrored=True)
    assert logistic.values[0] == pytest.approx([0.25, 0.75])
    maxent = Scores.of(500 + np.log(floats([[1, 2, 5]])), "softmax")
    assert maxent.values[0] == pytest.approx([1 / 8, 2 / 8, 5 / 8], abs=1e-4)


def test_equation_5_is_the_gap_between_the_top_two_margins():
    one_claims, two_claim, none_claims, tie = (
        [-1.5, 2.0, -1.0],
        [0.9, -1.0, 1.1],
        [-0.4, -0.7, -2.0],
        [0.5, 0.5, 0.0],
    )
    winners, confidence = Scores(floats([one_claims, two_claim, none_claims, tie])).best()
    assert winners.tolist() == [1, 2, 0, 0]
    assert confidence == pytest.approx([3.0, 0.2, 0.3, 0.0], abs=1e-6)


def test_probabilities_give_one_minus_normalised_entropy():
    binary = Scores(floats([[0.5, 0.5], [0.9, 0.1], [0, 1]]), probabilistic=True)
    assert binary.best()[1] == pytest.approx([0, 1 - 0.468996, 1], abs=1e-5)
    # 1.5 and 2 bits, of the 2 that four classes can hold
    four = Scores(floats([[0.5, 0.25, 0.25, 0], [0.25] * 4]), probabilistic=True)
    assert four.best()[1] == pytest.approx([0.25, 0], abs=1e-5)
    decisions, confidence = Scores(floats([[0.9, 0.1, 0.5]]), probabilistic=True).each()
    assert decisions.tolist() == [[True, False, False]]
    assert confidence[0] == pytest.approx([0.531004, 0.531004, 0], abs=1e-5)


def evidence_of(classifier, classes, fresh, labels, test, task="single-label", **model):
    """The evidence of a round whose model equals the last; the fresh rows are its candidates."""
    trained = Trained(Recipe(task=task, model=model), classes, classifier)
    corpus = Corpus([Block(Matrix.of(floats(fresh + test)))])
    rows = list(range(len(corpus)))
    request = RoundRequest(2, Labelled(), [], rows[len(fresh) :], 1)
    request.previous_confidence = measure(trained, None, corpus, request)[0].confidence
    request.fresh = Labelled(rows[: len(fresh)], labels)
    return measure(trained, trained, corpus, request, np.arange(len(fresh)))[0]


def test_equation_2_sums_the_margins_of_errors_over_the_mean_margin():
    fresh, labels = [[0.5], [-1.5], [3.0], [-0.25]], ["no", "yes", "yes", "no"]
    model = passing_through(1, mirrored=True)
    evidence = evidence_of(model, ("no", "yes"), fresh, labels, [[1.0], [-4.0]])
    assert evidence.confidence == 2.5
    assert evidence.contradiction == pytest.approx((0.5 + 1.5) / 2.5)
    assert evidence.signals == {"batch_errors": 2, "nearest_margin": 0.25}


def test_equation_2_takes_entropy_in_place_of_the_margin():
    nine_to_one = float(np.log(9))
    model = passing_through(1, "softmax", mirrored=True)
    fresh, test = [[nine_to_one], [-99.0]], [[99.0], [0.0]]
    evidence = evidence_of(model, ("no", "yes"), fresh, ["no", "no"], test, kind="maxent")
    assert evidence.contradiction == pytest.approx(0.531004 / 0.5, abs=1e-4)
    assert evidence.signals == {"batch_errors": 1, "batch_entropy": pytest.approx(0.469, abs=1e-3)}


def test_a_class_that_the_model_never_saw_contradicts_it():
    fresh, test = [[2.0, -1.0, -2.0]], [[1.0, -1.0, -1.0]]
    evidence = evidence_of(passing_through(3), ("a", "b", "c"), fresh, ["new"], test)
    assert evidence.contradiction == pytest.approx(3 / 2)
    assert evidence.signals["nearest_margin"] == pytest.approx(1.5)


def test_each_wrong_label_of_an_item_contradicts():
    fresh, test = [[0.5, -1.0], [2.0, 2.0]], [[1.0, -3.0]]
    labels = [("b",), ("a", "b")]
    evidence = evidence_of(passing_through(2), ("a", "b"), fresh, labels, test, "multi-label")
    assert evidence.contradiction == pytest.approx((0.5 + 1.0) / 2)


def test_committee_agreement_is_kappa_on_the_confidence_set():
    first = passing_through(2)
    weights = floats([[1, 0], [0, 3]])
    second = LinearModel.from_weights(first.columns, weights, floats([0, 0]), mirrored=False)
    recipe = Recipe(task="single-label", selection={"strategy": "committee"})
    trained = Trained(recipe, ("a", "b"), first, (first, second))
    corpus = Corpus([Block(Matrix.of(floats([[1, 0], [2, 1], [0, 1], [0, 2]])))])
    evidence, _ = measure(trained, None, corpus, RoundRequest(1, Labelled(), [], [0, 1, 2, 3], 1))
    # aabb against abbb: they agree on 3/4, and would on 1/2 by chance.
    assert evidence.signals == {"committee_agreement": pytest.approx(0.5)}
