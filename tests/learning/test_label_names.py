"""Label names teach the model, as far as people's labels bear them out."""

from functools import partial

import numpy as np
import pytest

from aldaemon.learning.corpus import Corpus
from aldaemon.learning.features import featurise, fit_space
from aldaemon.learning.label_names import LabelNames, label_texts
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Labelled
from aldaemon.learning.sample_round import sample_round
from tests.support.encoders import WordVectors, encoders_of, english_recipe
from tests.support.learning import request_for, texts, topic_text

TOPICS = ["art", "law", "sea", "zoo", "gym", "tax"]


def pool(topics):
    generator = np.random.default_rng(0)
    return texts(*(topic_text([topic], generator) for topic in topics))


def trained_on(topics, name_of, known, task="single-label", with_names=True):
    """Return the model, the round's outcome, and the model's accuracy on the other items."""
    recipe, embed = english_recipe(task, list(name_of.values())), WordVectors()
    items = pool(topics)
    labels = [name_of[one] if task == "single-label" else (name_of[one],) for one in topics]
    space = fit_space(recipe, items, embed)
    corpus, request = (
        Corpus([featurise(recipe, space, items, embed)]),
        request_for(labels, known, 5),
    )
    names = partial(LabelNames.of, recipe, space=space, embed=embed)
    trained = train(recipe, corpus, request, names if with_names else None)
    predicted = trained.suggest(corpus.take(range(known, len(items))))[0]
    accuracy = np.mean([a == b for a, b in zip(predicted, labels[known:], strict=True)])
    return trained, conclude(trained, None, corpus, request), accuracy


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_a_label_without_examples_is_learnt_from_its_name(task):
    topics = TOPICS[:4] * 5 + TOPICS * 20
    trained, outcome, accuracy = trained_on(topics, {one: one for one in TOPICS}, 20, task)

    assert accuracy > 0.9
    assert trained.classes == tuple(sorted(TOPICS))
    # Its first real example must still restart the confidence curve.
    assert outcome.classes == sorted(TOPICS[:4])


@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_a_label_that_never_occurs_changes_neither_the_stopping_rule_nor_the_audit(task):
    topics = (["art"] * 9 + ["law"]) * 20
    labels = topics if task == "single-label" else [(one,) for one in topics]
    found = []
    for declared in (TOPICS[:2], TOPICS):
        trained, outcome, _ = trained_on(topics, {one: one for one in declared}, 40, task)
        space = fit_space(trained.recipe, pool(topics), WordVectors())
        corpus = Corpus([featurise(trained.recipe, space, pool(topics), WordVectors())])
        request = request_for(labels, 40, 5)
        request.confidence_rows = list(range(100, 200))
        request.audit = Labelled(list(range(60, 100)), labels[60:100])
        request.references = {"previous": conclude(trained, None, corpus, request).decisions}
        outcome = conclude(trained, trained, corpus, request)
        found.append((outcome.decisions, outcome.evidence.change, outcome.audit))

    assert found[0] == found[1]


@pytest.mark.parametrize(
    "names", [TOPICS[1:] + TOPICS[:1], [f"area{n}" for n in range(6)], list("012345")]
)
def test_names_that_mislead_or_say_nothing_leave_the_model_as_it_was(names):
    name_of = dict(zip(TOPICS, names, strict=True))
    taught, plain = (
        trained_on(TOPICS * 20, name_of, 18, with_names=one)[0] for one in (True, False)
    )

    assert np.array_equal(taught.classifier.dense, plain.classifier.dense)


def test_names_are_written_out_as_words_and_joined_to_their_descriptions():
    labels = ["card_arrival", "sci.med", "topUp", "area1", "area2", "7", "A", "猫", "Yes"]
    labels += ["class_a", "class_b"]
    recipe = english_recipe(
        labels=labels, descriptions={"area1": "databases", "topUp": "add money"}
    )

    assert label_texts(recipe, ()) == {
        "card_arrival": "card arrival",
        "sci.med": "sci med",
        "topUp": "top Up: add money",
        "area1": "databases",
        "猫": "猫",
    }


def test_the_very_first_batch_has_suggestions_from_the_default_encoders():
    truth = {
        "I was charged twice for my subscription.": "billing",
        "Please refund my last invoice.": "billing",
        "The app crashes when I open it.": "software_bug",
        "I get an error message after the update.": "software_bug",
        "My parcel has not arrived yet.": "delivery",
        "The courier left the box at the wrong door.": "delivery",
    }
    recipe, items = english_recipe(labels=sorted({*truth.values()})), texts(*truth)

    picks = sample_round(recipe, items, request_for([], 0, 6), encoders_of()).picks

    assert {items[pick.row].text: pick.suggestion for pick in picks} == truth


@pytest.mark.parametrize(
    ("settings", "known"),
    [
        ({"labels": ["area1", "area2"]}, 0),
        ({"labels": ["yes", "no"]}, 0),
        ({"labels": ["art", "law", "area1", "area2"]}, 0),
        ({"descriptions": {"art": "art", "law": "law"}}, 0),
        ({"labels": TOPICS}, 5),
        ({"labels": TOPICS, "version": 1}, 0),
    ],
)
def test_no_suggestions_come_from_empty_names_or_against_labels_or_in_version_1(settings, known):
    request = request_for(["art"] * known, known, 10)
    outcome = sample_round(english_recipe(**settings), pool(TOPICS * 10), request, WordVectors())

    assert [pick.suggestion for pick in outcome.picks] == [None] * 10
