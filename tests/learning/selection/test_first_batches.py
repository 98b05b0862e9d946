"""The batches that are drawn before there is a model."""

import numpy as np
import pytest

from aldaemon.errors import ConfigError
from aldaemon.learning.arrays import Part
from aldaemon.learning.sample_round import sample_round
from tests.support.learning import examples, recipe_for, request_for, texts, topic_text

EMBEDDINGS = {"kind": "words+embeddings"}


def pool_of(topics):
    generator = np.random.default_rng(0)
    return texts(*(topic_text([topic], generator) for topic in topics))


def first_batch(recipe, items, request, embed=None):
    return [pick.row for pick in sample_round(recipe, items, request, embed).picks]


def noise_embedder(seen):
    def embed(items):
        seen.extend(item.text for item in items)
        return np.random.default_rng(0).normal(size=(len(items), 64)).astype(np.float32)

    embed.parts = [Part(64, 1.0)]
    return embed


def test_the_first_batch_finds_small_topics():
    topics = ["art"] * 300 + ["law"] * 25 + ["sea"] * 25 + ["zoo"] * 25
    rows = first_batch(recipe_for(), pool_of(topics), request_for([], 0, 15))
    assert {topics[row] for row in rows} == {"art", "law", "sea", "zoo"}


def test_after_one_class_the_next_batch_looks_elsewhere():
    topics = ["art"] * 400 + ["law"] * 20
    rows = first_batch(recipe_for(), pool_of(topics), request_for(topics, 40, 2))
    assert topics[rows[0]] == "law"


@pytest.mark.parametrize("features", [{}, EMBEDDINGS])
def test_keywords_find_a_lone_example_anywhere_in_the_sample(features):
    items = pool_of(["art"] * 1999) + texts("They charged my card twice: I want a refund.")
    described = recipe_for(features={"descriptions": {"billing": "refund charged"}, **features})
    request, embed = request_for([], 0, 10), noise_embedder([])
    assert first_batch(described, items, request, embed)[0] == 1999
    assert 1999 not in first_batch(recipe_for(features=features), items, request, embed)


def test_a_label_that_has_been_seen_is_no_longer_sought():
    items = pool_of(["art"] * 200) + texts("refund")
    recipe = recipe_for(features={"descriptions": {"billing": "refund"}})
    assert 200 not in first_batch(recipe, items, request_for(["billing"], 1, 4))


def test_long_documents_are_embedded_only_in_part():
    seen = []
    items = texts(*(f"document {n} " + "word " * 2000 for n in range(2000)))
    recipe = recipe_for(features=EMBEDDINGS)
    assert len(first_batch(recipe, items, request_for([], 0, 50), noise_embedder(seen))) == 50
    assert len(seen) > 150
    assert sum(map(len, seen)) <= 100_000


def test_with_two_classes_a_sample_round_suggests_from_words_alone():
    items, labels = examples("single-label", 100)
    outcome = sample_round(recipe_for(features=EMBEDDINGS), items, request_for(labels, 50, 5), None)
    assert [pick.suggestion for pick in outcome.picks] == [labels[p.row] for p in outcome.picks]
    assert len(outcome.picks) == 5
    assert outcome.evidence is None


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"labels": ["a", "b"]}, "'c' is not one of"),
        ({"task": "spans"}, "only for classifying texts"),
        ({"content": "vector"}, "only for classifying texts"),
        ({"selection": {"strategy": "random"}}, "only for classifying texts"),
    ],
)
def test_descriptions_that_could_have_no_effect_are_rejected(settings, complaint):
    with pytest.raises(ConfigError, match=complaint):
        recipe_for(features={"descriptions": {"c": "words"}}, **settings)
