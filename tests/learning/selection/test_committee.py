"""Madnani's metrics on cases worked out by hand, and committees in whole runs."""

import msgspec
import numpy as np
import pytest
from pydantic import ValidationError

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Block
from aldaemon.learning.features import fit_space
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.selection.committee import committee_priority
from aldaemon.learning.spans.tagging import class_names
from aldaemon.learning.trained import Trained
from aldaemon.records import Item, Span
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from tests.support.mentions import mention_corpus

# One letter for each kind of one-token mention; a dot is a token outside mentions.
CLASSES = class_names([("org", "named"), ("person", "named"), ("person", "nominal")])
COLUMNS = {".": 0, "O": 4, "P": 8, "p": 12}


def committee(task="spans", **selection):
    return Recipe(task=task, selection={"strategy": "committee", **selection})


def priority(one, other, sure=(0.9, 0.9), **selection):
    """For a sentence in which two members find these mentions, each with this probability."""
    scores = []
    for letters, probability in zip((one, other), sure, strict=True):
        values = np.full((len(letters), len(CLASSES)), (1 - probability) / 12, np.float32)
        values[np.arange(len(letters)), [COLUMNS[letter] for letter in letters]] = probability
        scores.append(Scores(values, probabilistic=True))
    block = Block(Matrix.of(np.zeros((len(one), 1))), np.array([0, len(one)]))
    found = committee_priority(scores, committee(**selection), block, CLASSES)
    return pytest.approx(float(found[0]), abs=2e-4)


def test_the_papers_two_sentences_and_the_minimum_number_of_mentions():
    """S1: one mention against none. S2: five against three, two of them shared."""
    first, second = ("P.", ".."), ("PPPPP.", "PP...P")
    assert priority(*first, metric="f-measure") == 0
    assert priority(*second, metric="f-measure") == 0.5
    assert priority(*first, metric="f-measure", min_mentions=2) == 2
    assert priority(*second, metric="f-measure", min_mentions=2) == 0.5
    assert priority("..", "..", metric="f-measure") == 1


def test_the_macro_average_gives_a_rare_category_an_equal_say():
    sentence = ("PPpO", "PPp.")
    assert priority(*sentence, metric="f-measure") == 6 / 7
    assert priority(*sentence, metric="macro-f-measure") == (1 + 0) / 2
    assert priority(*sentence, metric="macro-f-measure", category_weights={"org": 3}) == 1 / 4


def test_confidences_are_summed_or_subtracted_and_normalised_by_length():
    for letters in ("P.", "P.O...p."):
        assert priority(letters, letters, (0.9, 0.6), metric="confidence-sum") == (0.9 + 0.6) / 2
        assert priority(letters, letters, (0.6, 0.9), metric="confidence-difference") == 1 - 0.3


def test_weights_scale_a_category_or_level_and_zero_leaves_it_out():
    sentence = ("PpO", "P.O")
    assert priority(*sentence, metric="f-measure") == 4 / 5
    assert priority(*sentence, metric="f-measure", category_weights={"person": 2}) == 6 / 8
    for metric in ("f-measure", "macro-f-measure"):
        assert priority(*sentence, metric=metric, level_weights={"nominal": 0}) == 1
        assert priority(*sentence, metric=metric, category_weights={"person": 0}) == 1
    assert priority("PO", "PO", (0.6, 0.6), category_weights={"person": 2}) == 1 - (0.4 + 0.2) / 2
    assert priority("Pp", "Pp", (0.6, 0.6), level_weights={"nominal": 0}) == 1 - 0.4 / 2
    assert priority("pp", "pp", level_weights={"nominal": 0}, min_mentions=1) == 3


@pytest.mark.parametrize(
    ("task", "metric", "expected"),
    [
        ("single-label", "confidence-sum", [0.7, 0.65]),
        ("single-label", "confidence-difference", [0.8, 0.9]),
        ("single-label", "f-measure", [1, 0]),
        ("multi-label", "confidence-sum", [0.7, 0.65]),
        ("multi-label", "macro-f-measure", [1, 0]),
    ],
)
def test_without_spans_an_items_labels_stand_for_its_mentions(task, metric, expected):
    values = np.array(
        [[[0.8, 0.1, 0.1], [0.7, 0.2, 0.1]], [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]], "f4"
    )
    scores = [Scores(member, probabilistic=True) for member in values]
    block = Block(Matrix.of(np.zeros((2, 1))))
    found = committee_priority(scores, committee(task, metric=metric), block, "abc")
    assert found == pytest.approx(expected, abs=2e-4)


def test_the_inside_view_reads_only_the_token_and_the_outside_view_only_its_neighbours():
    records, truth = mention_corpus(60)
    items = msgspec.convert(records, list[Item])
    labels = [msgspec.convert(truth[item.id], tuple[Span, ...]) for item in items]
    space = fit_space(committee(), items)
    inside, outside = Trained.fit(committee(), space.transform(items), labels).committee
    texts = ["office in Oslo is closed", "we met Oslo and talked", "office in home is closed"]
    third = space.transform([Item("", text) for text in texts]).matrix.take(np.array([2, 7, 12]))
    by_token, by_context = inside.scores(third).values, outside.scores(third).values
    assert np.array_equal(by_token[0], by_token[1])
    assert np.array_equal(by_context[0], by_context[2])
    assert by_token[0].argmax() != by_token[2].argmax()
    assert by_context[0].argmax() != by_context[1].argmax()


@pytest.mark.parametrize("views", ["features", "data"])
@pytest.mark.parametrize("task", ["single-label", "multi-label"])
def test_a_committee_sends_items_near_the_boundary_between_classes(task, views):
    points = np.random.default_rng(0).normal(size=(1000, 6))
    sides = points.sum(axis=1)
    labels = [("yes" if side > 0 else "no") for side in sides]
    labels = labels if task == "single-label" else [(label,) for label in labels]
    block = Block(Matrix.of(points / np.linalg.norm(points, axis=1, keepdims=True)))
    trained = Trained.fit(committee(task, views=views), block.take(np.arange(60)), labels[:60])
    sent = np.argsort(Trained.restore(trained.state()).priority(block))[:100]
    assert np.abs(sides[sent]).mean() < 0.5 * np.abs(sides).mean()


@pytest.mark.parametrize("views", ["features", "data"])
def test_a_committee_learns_mentions_from_a_first_batch_of_one_item(views):
    records, truth = mention_corpus(80)
    pool = [
        (item, msgspec.convert(truth[item.id], tuple[Span, ...]))
        for item in msgspec.convert(records, list[Item])
    ]
    recipe = committee(views=views, batch_size=1)
    run = record(recipe, Material.featurise(recipe, pool, pool), 400, past_stop=True)
    assert run.steps[0].point.labelled == 1
    assert run.steps[-1].score > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "multi-label", "selection": {"min_mentions": 1}}, 'only for task "spans"'),
        ({"selection": {"level_weights": {"named": 2}}}, 'strategy = "committee"'),
        ({"selection": {"strategy": "committee", "level_weights": {"a": -1}}}, "equal to 0"),
        (
            {
                "labels": ["PER"],
                "selection": {"strategy": "committee", "category_weights": {"P": 2}},
            },
            "'P' is not one of",
        ),
    ],
)
def test_settings_that_would_have_no_effect_are_rejected(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        Recipe.model_validate({"task": "spans", **settings})
