import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from aldaemon.errors import BadRecord
from aldaemon.learning.tasks.classification import MultiLabel, SingleLabel
from aldaemon.learning.tasks.metrics import kappa
from aldaemon.records import Annotation, Item

SINGLE, MULTI, ITEM = SingleLabel(), MultiLabel(), Item("1", "text")


@pytest.mark.parametrize(("answers", "label"), [("aab", "a"), ("ab", "b"), ("abbac", "a")])
def test_the_majority_wins_and_then_the_latest(answers, label):
    assert SINGLE.vote(list(answers)) == label


@pytest.mark.parametrize(
    ("answers", "label"),
    [
        (["ab", "bc", "ca"], "abc"),
        (["ab", "bc"], "bc"),
        (["a", "", ""], ""),
        (["a", "a", "b"], "a"),
    ],
)
def test_each_of_many_labels_is_voted_on_alone(answers, label):
    assert MULTI.vote([tuple(answer) for answer in answers]) == tuple(label)


def test_answers_take_one_form():
    assert SINGLE.check(Annotation(labels=["a", "a"]), ITEM) == "a"
    assert MULTI.check(Annotation(labels=["b", "a", "b"]), ITEM) == ("a", "b")
    assert MULTI.check(Annotation(label="a"), ITEM) == ("a",)
    assert MULTI.check(Annotation(labels=[]), ITEM) == ()
    assert MULTI.renamed(("A", "a"), {"A": "a", "a": "a"}) == ("a",)


@pytest.mark.parametrize(
    ("task", "answer"),
    [(SINGLE, {"labels": ["a", "b"]}), (SINGLE, {"spans": []}), (MULTI, {"tags": ["O"]})],
)
def test_an_answer_of_another_task_is_rejected(task, answer):
    with pytest.raises(BadRecord, match="project needs"):
        task.check(Annotation(**answer), ITEM)


def test_learning_needs_a_contrast():
    assert not SINGLE.can_learn(["a", "a"])
    assert SINGLE.can_learn(["a", "b"])
    assert not MULTI.can_learn([("a", "b"), ("a", "b")])
    assert MULTI.can_learn([("a",), ()])


@pytest.mark.parametrize(
    ("truth", "predicted", "score"),
    [
        ("hhhhss", "hhhssh", 0.5),  # F1 of s: one of two found, one false alarm
        ("hhhhss", "hhhhhh", 0.0),
        ("nnyy", "nyyy", 0.8),  # a tie goes to y
        ("abcc", "abca", 0.75),
    ],
)
def test_single_label_scores(truth, predicted, score):
    assert SINGLE.score(list(truth), list(predicted)) == pytest.approx(score)


def test_the_multi_label_score_is_micro_f1():
    assert MULTI.score([("a", "b"), ("a",), ()], [("a",), ("a",), ("c",)]) == pytest.approx(2 / 3)


def test_kappa_is_cohens_and_absent_for_one_class():
    ours, theirs = np.random.default_rng(0).integers(4, size=(2, 50))
    assert kappa(ours, theirs) == pytest.approx(cohen_kappa_score(ours, theirs))
    assert kappa(ours, ours * 0) is None
    assert kappa(ours * 0, ours * 0) is None


def test_a_handful_of_a_rare_class_gives_no_kappa():
    rows = np.arange(1000)
    assert kappa(rows < 9, rows < 9) is None
    assert kappa(rows < 10, rows < 10) == 1
