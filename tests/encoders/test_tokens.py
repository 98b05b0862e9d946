"""A vector for each token, in texts and token lists of any length."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aldaemon.encoders.catalogue import Choice
from aldaemon.encoders.lookup import locate
from aldaemon.encoders.reading import Reader
from aldaemon.learning.features import chunks
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Item
from tests.support.encoders import encoders_of, english_recipe, tiny_model

LETTERS = "abcdefghijklmnopqrstuvwxyz"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def encoders(folder):
    return encoders_of("spans", encoder=str(folder), max_tokens=24)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    words=st.lists(st.text(LETTERS, min_size=1, max_size=3), max_size=80),
    prefix=st.sampled_from(["", "q: "]),
)
def test_each_token_gets_its_own_pieces_once_and_with_context(folder, words, prefix):
    reader = Reader(locate(Choice(str(folder)), folder), prefix, 40, for_tokens=True)
    found = []
    for window in reader.windows(Item("", "  ".join(words))):
        assert len(window.ids) <= 40
        assert (window.ids[0], window.ids[-1]) == (2, 3)
        assert not found or window.starts[0] >= 4
        for start, stop in zip(window.starts, window.stops, strict=True):
            found.append("".join(LETTERS[piece - 4] for piece in window.ids[start:stop]))
    assert found == words


@settings(max_examples=60, derandomize=True, deadline=None)
@given(text=st.text(max_size=120), tokens=st.lists(st.text(max_size=40), min_size=1, max_size=6))
def test_any_item_gets_one_finite_vector_for_each_token(encoders, text, tokens):
    vectors = encoders([Item("", text + "\ud800"), Item("", tokens=tokens), Item("", " ")])

    assert vectors.shape == (len(tokenise(text + "\ud800")) + len(tokens), 16)
    assert np.isfinite(vectors).all()


def test_a_text_and_its_tokens_give_the_same_vectors_beside_any_other_item(encoders):
    text = "ann went to oslo " * 20
    alone = encoders([Item("", text)])

    assert np.array_equal(encoders.each([Item("", "b"), Item("", tokens=text.split())])[1], alone)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(text=st.text(max_size=30).map(lambda text: f"{text} U.S. \u0301a's\r\n1,000.5 "))
def test_a_long_document_is_embedded_in_passages_with_the_same_tokens(text):
    recipe, text = english_recipe("spans"), text * (40_000 // len(text))
    words = [text[start:stop] for start, stop in tokenise(text)]

    passages = [one.text for [one] in chunks(recipe, [Item("", text)])]
    lists = [one.tokens for chunk in chunks(recipe, [Item("", tokens=words)]) for one in chunk]

    assert (len(passages), len(lists) > 1) == (3, True)
    assert [one[start:stop] for one in passages for start, stop in tokenise(one)] == words
    assert [word for one in lists for word in one] == words


def test_a_vector_depends_on_the_tokens_around_it(encoders):
    one, other = (encoders([Item("", text)])[0] for text in ("may said", "may 2020"))

    assert not np.allclose(one, other, atol=1e-3)
