"""Embeddings as eight-bit features, for every kind of model and selection."""

import numpy as np
import pytest

from aldaemon.learning.arrays import Part
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.features import featurise, fit_space, restore_space, space_state
from aldaemon.learning.features.projection import Projection
from aldaemon.learning.round import conclude, train
from aldaemon.learning.sample_round import sample_round
from aldaemon.records import Item
from tests.support.encoders import WordVectors
from tests.support.learning import examples, recipe_for, request_for

EMBEDDINGS = {"kind": "words+embeddings"}


def corpus_of(recipe, items, block_size):
    embed = WordVectors()
    space, starts = fit_space(recipe, items, embed), range(0, len(items), block_size)
    return Corpus([featurise(recipe, space, items[at : at + block_size], embed) for at in starts])


def test_each_encoder_counts_by_its_weight_whatever_its_width_and_scale():
    generator = np.random.default_rng(0)
    narrow, wide = generator.normal(size=(150, 10)), 5 + generator.normal(size=(150, 100)) / 100
    embeddings = np.hstack([narrow, wide]).astype(np.float32)
    projection = Projection.fit(embeddings, [Part(10, 1), Part(100, 0.5)], of_tokens=False)

    centred = embeddings - projection.centre
    energies = [
        np.square(centred[:, own] @ projection.axes[:, own].T).sum(axis=1).mean()
        for own in (slice(10), slice(10, None))
    ]
    assert energies == pytest.approx([1, 0.25], rel=0.01)


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_sample_without_variety_still_gives_features(rows):
    projection = Projection.fit(np.ones((rows, 8), np.float32), [Part(8, 1)], of_tokens=False)
    unseen = np.eye(8, dtype=np.float32)

    assert np.isfinite(projection.axes).all()
    assert len(projection.apply(unseen)) == 8


@pytest.mark.parametrize("task", ["single-label", "spans"])
def test_an_items_features_do_not_depend_on_its_neighbours_or_on_being_stored(task):
    recipe, embed = recipe_for(task, features=EMBEDDINGS), WordVectors()
    items, _ = examples(task, 600)
    space = fit_space(recipe, items, embed)

    whole = featurise(recipe, space, items, embed)
    alone = featurise(recipe, restore_space(space_state(space)), items[301:302], embed)

    assert whole.matrix.dense.dtype == np.int8
    assert np.array_equal(alone.matrix.dense, whole.take(np.array([301])).matrix.dense)
    assert len(featurise(recipe, space, [], embed)) == 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"features": {"kind": "embeddings"}},
        {"model": {"kind": "gaussian-svm"}},
        {"model": {"kind": "bayesian-logistic", "prior": "laplace"}},
        {"model": {"kind": "sklearn.linear_model.LogisticRegression"}},
        {"selection": {"strategy": "committee"}},
    ],
)
def test_every_model_learns_from_them(settings):
    recipe = recipe_for(**{"features": EMBEDDINGS, **settings})
    items, labels = examples("single-label", 120)
    corpus, request = corpus_of(recipe, items, 50), request_for(labels, 40, 5)

    picks = conclude(train(recipe, corpus, request), None, corpus, request).picks

    assert [pick.suggestion for pick in picks] == [labels[pick.row] for pick in picks]
    assert len(picks) == 5


def test_one_name_all_over_the_pool_does_not_fill_a_batch_however_the_pool_is_split():
    recipe = recipe_for("spans", features=EMBEDDINGS)
    items, labels = examples("spans", 60)
    plain = [Item("", tokens=["they", "went", "to", "work", f"w{n}"]) for n in range(30)]
    items, labels = items + plain, labels + [()] * 30
    items += [Item("", tokens=["Zed", "went", "to", "work", f"w{n % 30}"]) for n in range(700)]
    others = [f"{first}{second}x" for first in "KLMNP" for second in "aeiou"]
    items += [Item("", tokens=[name, "went", "to", "work", *["w1"] * 30]) for name in others]
    request, batches = request_for(labels, 90, 20), []

    for block_size in (64, len(items)):
        corpus = corpus_of(recipe, items, block_size)
        outcome = conclude(train(recipe, corpus, request), None, corpus, request)
        batches.append([items[pick.row].tokens[0] for pick in outcome.picks])

    assert batches[0] == batches[1]
    assert 1 <= batches[0].count("Zed") <= 4


def test_a_round_on_a_sample_embeds_a_limited_amount_and_uses_all_that_is_embedded():
    recipe, embed = recipe_for(features=EMBEDDINGS), WordVectors()
    items, labels = examples("single-label", 2000)
    request = request_for(labels, 30, 20)

    cold = sample_round(recipe, items, request, embed).picks
    assert 100 < len(set(embed.seen)) < 600
    warm = sample_round(recipe, items, request, embed, lambda item: int(item.id) > 1500).picks

    assert max(pick.row for pick in cold) < 600 < 1500 < max(pick.row for pick in warm)
    assert [pick.suggestion for pick in cold + warm] == [labels[pick.row] for pick in cold + warm]
