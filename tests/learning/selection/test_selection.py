"""What every strategy must do, before there is a model and after."""

import numpy as np
import pytest

from aldaemon.learning.matrix import Matrix
from aldaemon.learning.round import conclude, train
from aldaemon.learning.sample_round import sample_round
from aldaemon.learning.selection.batch import Shortlist, shortlist
from aldaemon.learning.selection.diversity import cover, similarities
from aldaemon.records import Item
from tests.support.learning import corpus_of, examples, recipe_for, request_for, texts

STRATEGIES = {
    "spread": {},
    "plain": {"diversify": False},
    "random": {"strategy": "random"},
    "committee": {"strategy": "committee", "views": "data"},
}


@pytest.fixture(params=["single-label", "multi-label", "spans"])
def task(request):
    return request.param


@pytest.fixture(params=STRATEGIES)
def recipe(request, task):
    return recipe_for(task, selection=STRATEGIES[request.param])


def batch(recipe, items, request, block_size=None):
    if not request.training.rows:
        return [pick.row for pick in sample_round(recipe, items, request, None).picks]
    corpus = corpus_of(recipe, items, block_size)
    outcome = conclude(train(recipe, corpus, request), None, corpus, request)
    return [pick.row for pick in outcome.picks]


@pytest.mark.parametrize("known", [0, 20])
def test_a_batch_is_distinct_free_rows_and_repeatable(recipe, known):
    items, labels = examples(recipe.task, 200)
    frozen = range(150, 200) if known else ()
    request = request_for(labels, known, 10, range(21, 100, 2), frozen)
    rows = batch(recipe, items, request)
    assert len(set(rows)) == len(rows) == 10
    assert not set(rows) & {*request.withheld, *frozen}
    assert batch(recipe, items, request) == rows


@pytest.mark.parametrize("known", [0, 20])
@pytest.mark.parametrize("free", [0, 1, 4])
def test_a_short_pool_is_sent_whole(recipe, known, free):
    items, labels = examples(recipe.task, 30)
    request = request_for(labels, known, 10, range(known, 30 - free))
    assert sorted(batch(recipe, items, request)) == list(range(30 - free, 30))


@pytest.mark.parametrize("known", [0, 20])
@pytest.mark.parametrize(("wanted", "most", "length"), [(10, 3, 3), (10, 0, 0), (0, None, 0)])
def test_the_budget_cuts_a_batch_short(recipe, known, wanted, most, length):
    items, labels = examples(recipe.task, 60)
    assert len(batch(recipe, items, request_for(labels, known, wanted, most_items=most))) == length


def test_blocks_and_workers_do_not_change_the_batch(recipe):
    items, labels = examples(recipe.task, 200)
    request = request_for(labels, 20, 8)
    whole = batch(recipe, items, request)
    assert batch(recipe, items, request, block_size=7) == whole
    corpus = corpus_of(recipe, items, 64)
    trained = train(recipe, corpus, request)
    parts = [shortlist(trained, corpus, request, blocks) for blocks in ([3, 1], [0], [2])]
    outcome = conclude(trained, None, corpus, request, Shortlist.merge(parts, request))
    assert [pick.row for pick in outcome.picks] == whole


def test_blocks_do_not_change_a_batch_of_vectors():
    vectors = np.random.default_rng(0).normal(size=(600, 48))
    items = [Item(str(row), vector=vector.tolist()) for row, vector in enumerate(vectors)]
    request = request_for([str(vector[:3].argmax()) for vector in vectors], 40, 20)
    recipe = recipe_for(content="vector")
    assert batch(recipe, items, request) == batch(recipe, items, request, block_size=37)


def test_plain_uncertainty_sends_the_least_confident_first():
    recipe = recipe_for(selection={"diversify": False})
    items, labels = examples("single-label", 100)
    corpus, request = corpus_of(recipe, items), request_for(labels, 10, 5)
    confidence = train(recipe, corpus, request).suggest(corpus.blocks[0])[1]
    assert batch(recipe, items, request) == sorted(range(10, 100), key=confidence.__getitem__)[:5]


def test_random_depends_on_the_seed_and_not_on_the_items():
    def drawn(seed, pool, known):
        items, labels = examples("single-label", 100, pool)
        recipe = recipe_for(seed=seed, selection={"strategy": "random"})
        return batch(recipe, items, request_for(labels, known, 10))

    assert drawn(0, 0, 10) == drawn(0, 1, 10) != drawn(1, 0, 10)
    assert drawn(0, 0, 0) == list(range(10))  # the sample is in random order already


@pytest.mark.parametrize(("diversify", "expected"), [(True, 1), (False, 10)])
def test_near_duplicates_are_sent_once(diversify, expected):
    items, labels = examples("single-label", 200)
    items += texts(*(f"your parcel is waiting at the depot, number {n}" for n in range(30)))
    recipe = recipe_for(selection={"diversify": diversify})
    # With two classes and an even seed, a text with no known word lies on the boundary.
    seed = [row for name in ("art", "law") for row in range(200) if labels[row] == name]
    seed = seed[:30] + seed[-30:]
    request = request_for([], 0, 10, [row for row in range(200) if labels[row] == "sea"] + seed)
    request.training.rows, request.training.labels = seed, [labels[row] for row in seed]
    assert sum(row >= 200 for row in batch(recipe, items, request)) == expected


def test_similarities_add_the_sparse_and_dense_parts():
    generator = np.random.default_rng(0)
    sparse, dense = generator.random((9, 14)), generator.normal(size=(9, 3))
    sparse[sparse < 0.6] = sparse[4] = 0
    rows, columns = np.nonzero(sparse)
    matrix = Matrix(np.searchsorted(rows, range(10)), columns, sparse[rows, columns], 14, dense)
    assert similarities(matrix) == pytest.approx(sparse @ sparse.T + dense @ dense.T, abs=1e-5)


def test_cover_matches_the_plain_greedy_search():
    generator = np.random.default_rng(0)
    similar = similarities(Matrix.of(generator.normal(size=(80, 30))))
    worth, covered, expected = generator.random(80), np.zeros(80), []
    for _ in range(25):
        expected.append(int((np.maximum(similar - covered, 0) @ worth).argmax()))
        covered = np.maximum(covered, similar[expected[-1]])
    assert cover(similar, 25, worth).tolist() == expected


def test_cover_picks_distinct_items_when_all_are_alike():
    assert cover(np.ones((5, 5), np.float32), 9, np.ones(5)).tolist() == [0, 1, 2, 3, 4]
