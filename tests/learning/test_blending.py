"""A tuned encoder is used only if held-out labels show that it helps."""

import numpy as np
import pytest

from aldaemon.learning.blending import Opinion, blend, held_out_split, reach_on, trial
from aldaemon.learning.trained import Trained
from tests.support.learning import corpus_of, examples, recipe_for


@pytest.fixture(params=["single-label", "multi-label", "spans"])
def case(request):
    """A model that has learnt from shuffled labels, with held-out items and their true classes."""
    recipe = recipe_for(request.param, model={"c": 0.1})
    items, labels = examples(request.param, 160)
    corpus = corpus_of(recipe, items)
    wrong = (
        [label[: n % 3] for n, label in enumerate(labels[:80])]
        if recipe.task == "spans"
        else labels[79::-1]
    )
    trained, block = Trained.fit(recipe, corpus.take(range(80)), wrong), corpus.take(range(80, 160))
    return trained, block, labels[80:], trained.task.encode(block, labels[80:], trained.classes)


def opinion(trained, members):
    return Opinion(trained.classes, np.where(members, 9, -9).astype(np.float32), 2.0)


def test_a_better_encoder_is_used(case):
    trained, block, truth, members = case
    verdict = trial(trained, opinion(trained, members), block, truth)

    assert verdict.is_better
    assert verdict.tuned > 0.9 > verdict.without


def test_an_encoder_that_is_worse_or_no_better_is_not(case):
    trained, block, truth, members = case
    own = trained.task.encode(block, trained.suggest(block)[0], trained.classes)

    for theirs in (own, np.roll(members, 1, axis=1)):
        assert not trial(trained, opinion(trained, theirs), block, truth).is_better


@pytest.mark.parametrize("kind", ["linear-svm", "maxent"])
@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_an_encoder_that_was_judged_on_hard_items_cannot_spoil_the_easy_ones(task, kind):
    recipe, (items, labels) = recipe_for(task, model={"kind": kind}), examples(task, 200)
    corpus = corpus_of(recipe, items)
    trained = Trained.fit(recipe, corpus.take(range(40)), labels[:40])
    rows = 40 + np.argsort(trained.priority(corpus.take(range(40, 200))))
    hard, easy = corpus.take(rows[:30]), corpus.take(rows[-30:])

    def changed(block):
        members = trained.task.encode(block, trained.suggest(block)[0], trained.classes)
        contrary = opinion(trained, np.roll(members, 1, axis=1))
        blended = blend(trained, block, contrary._replace(reach=reach_on(trained, hard)))
        return (blended.decisions != trained.predict(block).decisions).any()

    assert (changed(hard), changed(easy)) == (True, False)


def test_classes_are_matched_by_name(case):
    trained, block, _, members = case
    ordered = opinion(trained, members)
    backwards = Opinion(ordered.classes[::-1], ordered.logits[:, ::-1], ordered.reach)

    assert np.array_equal(*(blend(trained, block, one).decisions for one in (ordered, backwards)))


def test_a_quarter_of_each_class_is_held_out():
    labels = ["common"] * 80 + ["rare"] * 8
    kept, held_out = held_out_split(recipe_for(), labels)

    assert sorted([*kept, *held_out]) == list(range(88))
    assert [labels[row] for row in held_out] == ["common"] * 20 + ["rare"] * 2
