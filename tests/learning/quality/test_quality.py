"""The audit's estimate, and the search for wrong labels."""

import numpy as np
import pytest
from scipy.stats import binomtest

from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.quality.review import doubts
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Labelled
from aldaemon.learning.tasks import task_for
from aldaemon.records import Span
from tests.support.learning import corpus_of, examples, recipe_for, request_for

TASKS = ["single-label", "multi-label", "spans"]
SINGLE, MULTI = (task_for(recipe_for(task)) for task in TASKS[:2])


@pytest.mark.parametrize("right", [0, 31, 40])
def test_accuracy_has_wilsons_interval(right):
    found = estimate(SINGLE, "abc", ["a"] * 40, ["a"] * right + ["b"] * (40 - right))
    assert (found.score, found.items, found.measure) == (right / 40, 40, "accuracy")
    assert (found.low, found.high) == pytest.approx(
        tuple(binomtest(right, 40).proportion_ci(method="wilson"))
    )


def test_two_classes_give_the_rarer_ones_f1():
    found = estimate(SINGLE, "hs", list("hhhhss"), list("hhhssh"))
    assert (found.score, found.measure) == (pytest.approx(0.5), "F1 of s")


def test_an_audit_that_missed_the_rare_class_claims_nothing():
    found = estimate(SINGLE, "hs", ["h"] * 30, ["h"] * 30)
    assert (found.low, found.high, found.measure) == (0, 1, "F1 of s")


def test_the_interval_covers_when_an_items_mistakes_come_together():
    generator = np.random.default_rng(0)
    truth, wrong = [tuple("abcd")] * 60, tuple("wxyz")  # F1 is the chance of a right item
    covered = 0
    for _ in range(400):
        predicted = [truth[0] if generator.random() < 0.7 else wrong for _ in truth]
        found = estimate(MULTI, "abcdwxyz", truth, predicted)
        covered += found.low <= 0.7 <= found.high
    assert 0.92 <= covered / 400 <= 0.98


@pytest.mark.parametrize("task", TASKS)
def test_a_round_estimates_the_tasks_own_score(task):
    recipe, (items, labels) = recipe_for(task), examples(task, 100)
    answers = labels[60:90] + [spoilt(label) for label in labels[90:]]
    corpus, rows = corpus_of(recipe, items), list(range(60, 100))
    request = request_for(labels, 30, 5, rows, audit=Labelled(rows, answers))
    trained = train(recipe, corpus, request)
    found = conclude(trained, None, corpus, request).audit
    score = trained.task.score(answers, trained.suggest(corpus.take(rows))[0])
    assert found.low < found.score == pytest.approx(score)
    assert score < found.high < 1


def spoilt(label):
    if isinstance(label, str):
        return "art" if label != "art" else "law"
    if isinstance(label[0], Span):
        return (Span(0, 1, "LOC"), label[1])
    return tuple(sorted({"art", "law", "sea"} - set(label)))


@pytest.mark.parametrize("kind", ["linear-svm", "maxent"])
@pytest.mark.parametrize("task", TASKS)
def test_wrong_labels_are_found_with_their_corrections(task, kind):
    recipe, (items, truth) = recipe_for(task, model={"kind": kind}), examples(task, 200)
    labels = [spoilt(label) if row in (7, 90, 151) else label for row, label in enumerate(truth)]
    found = doubts(recipe, corpus_of(recipe, items).blocks[0], labels)
    assert {doubt.index: doubt.suggestion for doubt in found} == {
        row: truth[row] for row in (7, 90, 151)
    }
    assert [doubt.doubt for doubt in found] == sorted((d.doubt for d in found), reverse=True)


def test_a_labels_only_example_is_not_disputed():
    recipe, (items, labels) = recipe_for(), examples("single-label", 60)
    assert doubts(recipe, corpus_of(recipe, items).blocks[0], ["new", *labels[1:]]) == []


@pytest.mark.parametrize("labels", [[], ["a"], ["a", "a"], ["a", "b"]])
def test_too_few_labels_give_no_doubts(labels):
    corpus = corpus_of(recipe_for(), examples("single-label", 5)[0])
    assert doubts(recipe_for(), corpus.take(range(len(labels))), labels) == []
