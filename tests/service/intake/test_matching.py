"""An answer's id and content must name one item, and its label must be one that was meant."""

import unicodedata

import pytest

from aldaemon.records import Span

TEXT = 'Zoë wrote: "R&D shipped order 1000 to the <north> warehouse"\r\non Friday, as promised'


@pytest.mark.parametrize(
    "copy",
    [
        " ".join(TEXT.split()),
        unicodedata.normalize("NFD", TEXT).replace(" ", "\xa0") + "\u200b",
        TEXT.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;"),
        TEXT.replace("\r\n", "\\r\\n").replace('"', '""'),
        TEXT.replace("\r", "_x000D_"),
        TEXT.replace("ë", "?"),
        TEXT[:50],
        TEXT[:20] + "…",
    ],
)
def test_what_tools_do_to_a_text_is_forgiven(make_desk, copy):
    desk = make_desk([{"id": "a", "text": TEXT}])
    desk.send({"id": "a", "text": copy, "label": "x"})

    assert (desk.labels(), desk.rejected()) == ({"a": "x"}, [])


@pytest.mark.parametrize(
    ("text", "other"),
    [
        (TEXT, TEXT.replace("1000", "7000")),
        (TEXT, TEXT.replace("shipped", "returned")),
        (TEXT, TEXT.replace("Zoë", "Zoé")),
        (TEXT, TEXT + ", or not"),
        (TEXT, TEXT[:9]),
        ("word " * 2000 + "yes", "word " * 2000 + "no"),
        (
            "Your order has been shipped, under number 105",
            "Your order has been shipped, under number 10",
        ),
        ("他来了吗?", "她来了吗?"),
    ],
)
def test_any_other_difference_is_a_clash(make_desk, text, other):
    desk = make_desk([{"id": "a", "text": text}])
    desk.send({"id": "a", "text": other, "label": "x"})

    assert desk.labels() == {}
    assert "belongs to another text" in desk.rejected()[0][2]


@pytest.mark.parametrize(
    ("vector", "fits"),
    [
        ([1000.0, 0.123], True),
        ([1000.0, 0.12345679104328156], True),
        ([1001.0, 0.123456789], False),
        ([1000.0, 0.125], False),
        ([-1000.0, -50.0], False),
        ([1000.0], False),
    ],
)
def test_a_vector_may_be_rounded_and_no_more(make_desk, vector, fits):
    desk = make_desk([{"id": "a", "vector": [1000, 0.123456789]}], features={"kind": None})
    desk.send({"id": "a", "vector": vector, "label": "x"})

    assert desk.labels() == ({"a": "x"} if fits else {})


def test_words_that_are_spaced_apart_are_other_words(make_desk):
    desk = make_desk([{"id": "a", "text": "it is now here"}, {"id": "b", "text": "it is nowhere"}])
    desk.send({"text": "it  is nowhere", "label": "x"}, {"text": "it is now\there", "label": "y"})

    assert desk.labels() == {"a": "y", "b": "x"}


def test_spans_stay_on_their_own_spelling_of_a_text(make_desk):
    texts = {"a": "Zoë met Ann", "b": unicodedata.normalize("NFD", " Zoë met Ann")}
    desk = make_desk([{"id": key, "text": text} for key, text in texts.items()], task="spans")
    for key in texts:
        desk.send({"id": key, "text": "Zoë  met Ann", "spans": [[9, 12, "PER"]]})

    assert desk.labels() == {"a": (Span(8, 11, "PER"),), "b": (Span(10, 13, "PER"),)}


def test_items_with_one_text_vote_together(make_desk):
    desk = make_desk([{"id": key, "text": "same", "source": key} for key in "abcd"])
    for key, label in zip("abc", ["bug", "bug", "billing"], strict=True):
        desk.send({"id": key, "label": label, "annotator": key.upper()})

    assert desk.labels() == dict.fromkeys("abc", "bug")
    disputes = {item.id: said for item, said in desk.ledger.labels.disputed()}
    assert disputes == {key: {"A": "bug", "B": "bug", "C": "billing"} for key in "abc"}
    desk.send({"id": "a", "retract": True, "annotator": "A"})
    assert desk.labels() == dict.fromkeys("bc", "billing")


def test_nobody_outvotes_their_own_correction_with_items_of_the_same_text(make_desk):
    desk = make_desk([{"id": key, "text": "same"} for key in "abc"])
    desk.send(*({"id": key, "label": "bug"} for key in "abc"))
    desk.send({"id": "a", "label": "billing"})

    assert desk.labels() == dict.fromkeys("abc", "billing")


@pytest.mark.parametrize(
    ("usual", "rare", "is_class"),
    [
        ("billing", "biling", False),
        ("billing", "Billnig", False),
        ("billing", "bulling", False),
        ("bug", "bgu", False),
        ("card payment", "card_payment", False),
        ("billing", "billing.", False),
        ("billing", "N/A", False),
        ("billing", "?", False),
        ("billing", "none", True),
        ("spam", "scam", True),
        ("area1", "area2", True),
        ("type_a", "type_b", True),
        ("typical", "atypical", True),
        ("C", "C#", True),
        ("A", "A-", True),
        ("2", "-2", True),
        ("非常满意", "非常不满意", True),
    ],
)
@pytest.mark.parametrize("place", [0, 3])
def test_which_rare_labels_become_classes(make_desk, usual, rare, is_class, place):
    desk = make_desk([{"id": number, "text": f"text {number}"} for number in range(4)])
    desk.send(*({"id": n, "label": rare if n == place else usual} for n in range(4)))

    assert set(desk.labels().values()) == ({usual, rare} if is_class else {usual})
    assert len(desk.rejected()) == (not is_class)


def test_a_spelling_that_is_used_often_is_meant(make_desk):
    desk = make_desk([{"id": number, "text": f"text {number}"} for number in range(40)])
    desk.send(*({"id": n, "label": "micro" if n < 30 else "macro"} for n in range(40)))

    assert (len(desk.labels()), desk.rejected()) == (40, [])


def test_short_replies_to_one_question_keep_the_labels_that_they_were_given(make_desk):
    replies = {"a": "Yes", "b": "No", "c": "Yes"}
    desk = make_desk([{"id": i, "text": "In stock?", "reply": one} for i, one in replies.items()])
    given = {"a": "helpful", "b": "unhelpful", "c": "helpful"}
    desk.send(*({"id": i, "label": label} for i, label in given.items()))

    assert desk.labels() == given
