import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from aldaemon.config.settings import Recipe
from aldaemon.errors import ConfigError
from aldaemon.learning.defaults import for_pool
from aldaemon.learning.features import fit_space, restore_space, space_state
from aldaemon.learning.selection.diversity import similarities
from aldaemon.records import Item
from tests.support.encoders import WordVectors
from tests.support.learning import examples, recipe_for, texts

WORDS = recipe_for()


def alike(*strings, sample=None):
    items = texts(*strings)
    return similarities(fit_space(WORDS, sample or items).transform(items).matrix)


def test_weights_are_scikit_learns_sublinear_tf_idf():
    strings = [item.text for item in examples("single-label", 20)[0]] * 2  # so no pair is rare
    theirs = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(strings)
    assert alike(*strings) == pytest.approx((theirs @ theirs.T).toarray(), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "related", "unrelated"),
    [
        ("the printer is broken", "broken printer", "send an invoice"),
        ("принтер сломался", "Сломался экран", "пришлите счёт"),
        ("الطابعة معطلة", "الطابعة جديدة", "أرسل الفاتورة"),
        ("प्रिंटर खराब है", "नया प्रिंटर", "बिल भेजें"),
        ("打印机坏了", "新的打印机", "请寄发票"),
        ("プリンターが壊れた", "新しいプリンター", "請求書を送る"),
        ("เครื่องพิมพ์", "ซื้อเครื่องพิมพ์", "สบาย"),
        ("🎉🎉 yes", "party🎉", "😢"),
    ],
)
def test_shared_words_count_in_any_script(text, related, unrelated):
    first = alike(text, related, unrelated)[0]
    assert first[0] == pytest.approx(1)
    assert first[1] > 0.1
    assert first[2] == 0


@pytest.mark.parametrize(
    "pair", [("Straße", "STRASSE"), ("café", "cafe\u0301"), ("ＡＢＣ", "abc"), ("a,\r\nb", "a b")]
)
def test_case_form_and_spacing_do_not_count(pair):
    assert alike(*pair)[0, 1] == pytest.approx(1)


def test_words_that_the_sample_lacked_still_count():
    first = alike("zebra crossing", "zebra", "quince", sample=texts("one thing", "another"))[0]
    assert first[0] == pytest.approx(1)
    assert first[1] == pytest.approx(0.5**0.5)
    assert first[2] == 0


def test_only_pairs_seen_twice_are_kept():
    items = texts("not good", "not good", "good not")
    sizes = np.diff(fit_space(WORDS, items).transform(items).matrix.indptr)
    assert sizes.tolist() == [3, 3, 2]


def test_a_text_without_words_gives_an_empty_row():
    assert alike("", " ... ", "word\ud800").diagonal() == pytest.approx([0, 0, 1])


@pytest.mark.parametrize("kind", ["words", "embeddings", "words+embeddings"])
def test_a_restored_space_gives_the_same_rows(kind):
    items, _ = examples("single-label", 30)
    embeddings = np.random.default_rng(0).random((30, 8), np.float32)
    space = fit_space(
        recipe_for(features={"kind": kind, "version": 1}), items, WordVectors(), embeddings
    )
    whole = similarities(space.transform(items, embeddings).matrix)
    part = restore_space(space_state(space)).transform(items[:5], embeddings[:5])
    assert similarities(part.matrix) == pytest.approx(whole[:5, :5], abs=1e-6)
    assert whole.diagonal() == pytest.approx(len(kind.split("+")), abs=1e-5)
    assert len(space.transform([], embeddings[:0])) == 0


def test_version_1_embeddings_are_centred_on_the_first_512():
    items = texts(*["a"] * 600)
    embeddings = np.array([[1, 0], [3, 0]] * 256 + [[2, 5]] * 88, np.float32)
    space = fit_space(
        recipe_for(features={"kind": "embeddings", "version": 1}), items, WordVectors(), embeddings
    )
    dense = space.transform(items, embeddings).matrix.dense
    assert dense[[0, 1, -1]].tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_vectors_are_centred_and_scaled():
    items = [Item("a", vector=[4, 5]), Item("b", vector=[-2, -3]), Item("c", vector=[1, 1])]
    dense = fit_space(recipe_for(content="vector"), items).transform(items).matrix.dense
    assert dense == pytest.approx(np.array([[0.6, 0.8], [-0.6, -0.8], [0, 0]]))


@pytest.mark.parametrize(
    ("task", "content", "kind"),
    [
        ("single-label", "text", "words+embeddings"),
        ("multi-label", "tokens", "words+embeddings"),
        ("single-label", "vector", "vectors"),
        ("spans", "text", "words+embeddings"),
    ],
)
def test_the_default_suits_the_task_and_the_pool(task, content, kind):
    assert for_pool(Recipe(task=task), content).features.kind == kind


@pytest.mark.parametrize(
    ("task", "content", "kind", "complaint"),
    [
        ("single-label", "vector", "words", 'should be "vectors"'),
        ("single-label", "text", "vectors", 'should be "words\\+embeddings" or'),
        ("spans", "text", "embeddings", 'or "words" for task "spans"'),
        ("spans", "vector", None, "needs items with text"),
    ],
)
def test_features_that_cannot_read_the_pool_are_rejected(task, content, kind, complaint):
    with pytest.raises(ConfigError, match=complaint):
        recipe_for(task, content, features={"kind": kind})


def test_one_outlier_does_not_move_the_centre():
    vectors = np.random.default_rng(0).normal(size=(200, 2))
    items = [Item("", vector=vector) for vector in [*vectors.tolist(), [9999, 1]]]
    centre = fit_space(recipe_for(content="vector"), items).centre
    assert centre == pytest.approx(vectors.mean(axis=0))
