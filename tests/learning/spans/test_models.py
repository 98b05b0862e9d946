"""Span features, decoding and selection."""

from itertools import pairwise, product

import msgspec
import numpy as np
import pytest

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import offsets_of
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.features import fit_space, restore_space, space_state
from aldaemon.learning.features.lexicon import word_classes
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Labelled, RoundRequest
from aldaemon.learning.spans.decoding import best_paths
from aldaemon.learning.tasks.spans import Spans
from aldaemon.learning.trained import Trained
from aldaemon.records import Item, Span
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material, by_token
from tests.support.mentions import mention_corpus

RECIPE = Recipe(task="spans")
TASK = Spans()


def examples(count, seed=0):
    records, truth = mention_corpus(count, seed)
    items = msgspec.convert(records, list[Item])
    return items, [msgspec.convert(truth[item.id], tuple[Span, ...]) for item in items]


def featurised(items):
    return fit_space(RECIPE, items).transform(items)


def well_formed(tags):
    """Each tag continues a span exactly if the one before left a span of its kind open."""
    opened = [None] + [tag[2:] if tag[0] in "BI" else None for tag in tags]
    return opened == [tag[2:] if tag[0] in "IE" else None for tag in tags] + [None]


def test_decoding_finds_the_best_well_formed_path_and_its_lead_at_each_token():
    classes = TASK.classes([(Span(0, 1, "X"), Span(0, 1, "Y"))])
    offsets = offsets_of(np.array([4, 0, 1, 3, 2, 3, 3, 3]))
    values = np.random.default_rng(0).normal(size=(offsets[-1], len(classes))).astype("f4")
    found, leads = best_paths(Scores(values), offsets)
    for start, stop in pairwise(offsets):
        paths = {
            path: values[np.arange(start, stop), np.array(path, int)].sum()
            for path in product(range(len(classes)), repeat=stop - start)
            if well_formed([classes[number] for number in path])
        }
        best = max(paths, key=paths.get)
        assert tuple(found[start:stop]) == best
        for at, lead in enumerate(leads[start:stop]):
            rival = max(score for path, score in paths.items() if path[at] != best[at])
            assert lead == pytest.approx(paths[best] - rival, abs=1e-4)


def test_paths_are_well_formed_even_when_many_tie():
    classes = TASK.classes([(Span(0, 1, "X"), Span(0, 1, "Y"), Span(0, 1, "Z"))])
    values = np.random.default_rng(0).integers(2, size=(3000, len(classes))).astype("f4")
    found, _ = best_paths(Scores(values), np.arange(0, 3001, 6))
    assert all(well_formed([classes[number] for number in path]) for path in found.reshape(-1, 6))


@pytest.mark.parametrize(
    "kind", ["linear-svm", "maxent", "bayesian-logistic", "gaussian-svm", "sklearn.svm.LinearSVC"]
)
def test_suggestions_have_exact_offsets_and_levels_among_emoji_chinese_and_crlf(kind):
    items, labels = examples(100)
    unseen, truth = examples(30, seed=1)
    space = fit_space(RECIPE, items)
    trained = Trained.fit(
        Recipe(task="spans", model={"kind": kind}), space.transform(items), labels
    )
    block = restore_space(space_state(space)).transform(unseen)
    suggestions, confidences = Trained.restore(trained.state()).suggest(block)
    assert suggestions == truth
    assert all(0 <= confidence <= 1 for confidence in confidences)


def test_training_widens_spans_to_tokens_and_keeps_the_longest_of_those_that_overlap():
    block = featurised([Item("a", "the Bank of England fell"), Item("b", "unwell  Ada")])
    labels = [
        (Span(4, 19, "ORG"), Span(12, 19, "LOC")),
        (Span(2, 5, "LOC"), Span(6, 8, "ORG"), Span(8, 11, "NEW")),
    ]
    classes = TASK.classes(labels[:1])
    tags = [" ".join(np.array(classes)[row]) for row in TASK.encode(block, labels, classes)]
    assert tags == ["O", "B-ORG", "I-ORG", "E-ORG", "O", "S-LOC", ""]


@pytest.mark.parametrize("strategy", ["uncertainty", "committee"])
def test_items_without_tokens_do_no_harm_and_are_sent_last(strategy):
    items = [
        Item("a", "Ada"),
        Item("b", " "),
        Item("c", ""),
        Item("d", tokens=[]),
        Item("e", "Oh no"),
    ]
    recipe = Recipe(task="spans", selection={"strategy": strategy})
    corpus = Corpus([featurised(items), featurised(items).take(np.array([1]))])
    request = RoundRequest(1, Labelled([0, 1], [(Span(0, 3, "[X"),), ()]), [0, 1], [], 10)
    picks = conclude(train(recipe, corpus, request), None, corpus, request).picks
    assert [pick.row for pick in picks] == [4, 2, 3, 5]
    assert [pick.suggestion for pick in picks[1:]] == [()] * 3
    assert featurised(items[1:4]).sizes.tolist() == [0, 0, 0]
    assert len(featurised([])) == 0


def test_features_and_priorities_do_not_depend_on_the_other_items_of_a_block():
    items, labels = examples(2000)
    space = fit_space(RECIPE, items[:300])
    whole = space.transform(items)
    parts = [space.transform(items[start : start + 450]) for start in range(0, 2000, 450)]
    assert np.array_equal(Block.stack(parts).matrix.indices, whole.matrix.indices)
    for strategy in ("uncertainty", "committee"):
        recipe = Recipe(task="spans", selection={"strategy": strategy})
        trained = Trained.fit(recipe, whole.take(np.arange(5)), labels[:5])
        apart = np.concatenate([trained.priority(part) for part in parts])
        assert np.array_equal(trained.priority(whole), apart)


def test_agreement_gives_no_credit_for_outside_tokens_or_for_part_of_a_span():
    ours = np.array([1, 2, 2, 2, 3, 0, 4] + [0] * 1000, np.int16)
    theirs = np.array([1, 2, 2, 3, 0, 0, 4] + [0] * 1000, np.int16)
    assert TASK.agreement(ours, theirs) == 0.5
    assert TASK.agreement(ours, np.zeros_like(ours)) is None


def test_words_with_similar_neighbours_share_a_class():
    generator = np.random.default_rng(0)
    text = (generator.integers(5, size=(500, 3)) + np.array([0, 5, 10])).ravel()
    (classes,) = word_classes(text, (3,))
    assert sorted(map(tuple, classes.reshape(3, 5).tolist())) == [(n,) * 5 for n in range(3)]


def test_a_batch_is_filled_by_words_and_does_not_repeat_one_uncertain_name():
    items, labels = examples(60)
    names = ("Zork Qux Blip", "Wim Yav Gral")
    texts = [f"{number} {name}" for name in names for number in range(10, 40)]
    corpus = Corpus([featurised(items + [Item("", text) for text in texts])])
    known = list(range(60))

    def names_bought(diversify):
        recipe = Recipe(task="spans", selection={"batch_words": 30, "diversify": diversify})
        request = RoundRequest(1, Labelled(known, labels), known, [], 30)
        picks = conclude(train(recipe, corpus, request), None, corpus, request).picks
        assert len({pick.row for pick in picks}) == 8
        return len({pick.row < 90 for pick in picks})

    assert (names_bought(False), names_bought(True)) == (1, 2)


def test_tokens_are_selected_one_by_one_and_scored_as_spans():
    recipe = Recipe(task="spans", selection={"unit": "token", "batch_size": 40})
    pool, test = (list(zip(*examples(100, seed), strict=True)) for seed in range(2))
    material = by_token(recipe, Material.featurise(recipe, pool, test))
    run = record(recipe, material, 400, past_stop=True)
    assert len(material.pool) == run.pool == sum(TASK.size(item) for item, _ in pool)
    assert [step.point.size for step in run.steps] == list(range(40, 401, 40))
    assert run.steps[0].score < 0.9 < run.steps[-1].score


@pytest.mark.parametrize(
    ("edges", "tags"),
    [([(0, 2), (2, 3)], "I-X I-X B-X O"), ([(0, 1), (1, 2), (3, 4)], "B-X B-X O B-X")],
)
def test_token_tags_take_the_scheme_with_fewer_marked_tokens(edges, tags):
    recipe = Recipe(task="spans", selection={"unit": "token"})
    pool = [(Item("a", tokens=list("abcd")), tuple(Span(*edge, "X") for edge in edges))] * 2
    assert by_token(recipe, Material.featurise(recipe, pool, pool)).labels == tags.split() * 2
