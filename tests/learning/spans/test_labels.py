"""Tokens, tags and offsets: what a span project accepts, and what it makes of it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from seqeval.metrics.sequence_labeling import get_entities

from aldaemon.errors import BadRecord
from aldaemon.learning.spans.iob import spans_of_tags, tags_of_spans
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.learning.tasks.spans import Spans
from aldaemon.records import Annotation, Item, Span

TASK = Spans()
seeded = settings(derandomize=True, deadline=None, max_examples=150)
TAGS = st.sampled_from(["O", "O", "B-PER", "I-PER", "B-LOC", "I-LOC"])


def words(text):
    return [text[start:end] for start, end in tokenise(text)]


def checked(item, **answer):
    return TASK.check(Annotation(**answer), item)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Kenya's London-based bank.", "Kenya 's London - based bank ."),
        ("U.S. sales: $1,000.50, up", "U.S. sales : $ 1,000.50 , up"),
        ("one\r\ntwo\u00a0three\u200bfour", "one two three four"),
        ("hi👨‍👩‍👧🇩🇪🇫🇷", "hi 👨‍👩‍👧 🇩🇪 🇫🇷"),
        ("東京タワーでiPhone15を", "東 京 タ ワ ー で iPhone15 を"),
        ("cafe\u0301 मुंबई القاهرة ที่นี่", "cafe\u0301 मुंबई القاهرة ที่ นี่"),
        (" \r\n\ufeff", ""),
    ],
)
def test_tokens_in_many_scripts(text, expected):
    assert words(text) == expected.split()


@seeded
@given(st.lists(st.sampled_from("aZé1.,:'’s- \r\n\u0301\u200d\ufe0f\ufeff東ーที🙂🇩م")).map("".join))
def test_tokens_are_in_order_and_hold_every_letter_and_digit(text):
    edges = [edge for token in tokenise(text) for edge in token]
    assert edges == sorted(edges)
    assert all(words(text))
    assert list(filter(str.isalnum, "".join(words(text)))) == list(filter(str.isalnum, text))


@pytest.mark.parametrize(
    "tags", ["B-X I-X B-X O B-Y", "I-X I-X B-X O I-Y", "B-X E-X S-X O S-Y", "b_X l_X u_X o u_Y"]
)
def test_every_tag_scheme_gives_the_same_spans(tags):
    spans = checked(Item("a", tokens=list("abcde")), tags=tags.split())
    assert spans == (Span(0, 2, "X"), Span(2, 3, "X"), Span(4, 5, "Y"))
    assert tags_of_spans(spans, 5) == ["B-X", "I-X", "B-X", "O", "B-Y"]


@seeded
@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=5))
def test_spans_and_their_f1_match_seqeval(sentences):
    truth, guess = ([[pair[side] for pair in pairs] for pairs in sentences] for side in range(2))
    ours = [[tuple(spans_of_tags(tags)) for tags in side] for side in (truth, guess)]
    for tags, spans in zip(truth, ours[0], strict=True):
        assert [(span.label, span.start, span.end - 1) for span in spans] == get_entities(tags)
    if any(ours[0]) and any(ours[1]):
        assert TASK.score(*ours) == pytest.approx(f1_score(truth, guess))


def test_f1_does_not_count_the_level():
    assert TASK.score([(Span(0, 1, "X", "named"),)], [(Span(0, 1, "X", "nominal"),)]) == 1


def test_overlapping_spans_and_parts_of_words_are_kept_as_given():
    spans = [Span(4, 7, "B"), Span(0, 10, "A", "named"), Span(0, 2, "C"), Span(4, 7, "B")]
    assert checked(Item("a", "unbelievable"), spans=spans) == (spans[2], spans[1], spans[0])


@pytest.mark.parametrize("ours", ["\r\n 👋 Hi\r\nAda\r\nKing \n", "👋 Hi\nAda\nKing"])
@pytest.mark.parametrize(
    "theirs", ["👋 Hi\nAda\nKing", "  👋 Hi\r\nAda\r\nKing", "👋 Hi\rAda\rKing"]
)
def test_spans_follow_a_text_whose_outer_space_or_line_ends_changed(ours, theirs):
    span = Span(theirs.index("Ada"), len(theirs), "PER", "named")
    moved = Span(ours.index("Ada"), ours.index("King") + 4, "PER", "named")
    assert checked(Item("a", ours), text=theirs, spans=[span]) == (moved,)


def test_spans_on_the_shown_text_become_token_indices():
    item = Item("a", tokens=["👋", "New York", "is", "big"])
    spans = [Span(1, 11, "LOC"), Span(15, 16, "ADJ")]  # with spaces round it, and part of a word
    assert checked(item, text=item.display_text, spans=spans) == (
        Span(1, 2, "LOC"),
        Span(3, 4, "ADJ"),
    )


def test_tags_on_a_raw_text_follow_their_own_tokens_or_else_ours():
    item, found = Item("a", "🙂 Jean-Luc  left"), (Span(2, 10, "PER"),)
    assert checked(item, tokens=["🙂", "Jean-Luc", "left"], tags=["O", "B-PER", "O"]) == found
    assert checked(item, tokens=["🙂", "Jean-Luc", "left"], spans=[Span(1, 2, "PER")]) == found
    assert checked(item, tags=["O", "B-PER", "I-PER", "I-PER", "O"]) == found


def test_tags_with_their_own_tokens_need_no_text():
    item = Item("a", tokens=["Ada", "."])
    assert checked(item, text="Ada.", tokens=item.tokens, tags=["B-X", "O"]) == (Span(0, 1, "X"),)


@pytest.mark.parametrize("item", [Item("a", "Ada left"), Item("a", tokens=["Ada", "left"])])
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"label": "PER"}, 'needs "spans" or "tags"'),
        ({"spans": [Span(0, 9, "X")]}, "does not lie within"),
        ({"spans": [Span(-1, 1, "X")]}, "does not lie within"),
        ({"spans": [Span(1, 1, "X")]}, "should end after it starts"),
        ({"tags": ["O"]}, "each of its 2 tokens, got 1"),
        ({"tags": ["O", "PER"]}, "tag 2 should be"),
        ({"tags": ["O", "B-"]}, "tag 2 should be"),
        ({"text": "Ada lefts", "spans": [Span(0, 3, "X")]}, "text differs"),
        ({"text": " Ada left", "spans": [Span(0, 1, "X")]}, "only white space"),
        ({"tokens": ["Ada", "came"], "tags": ["O", "O"]}, "tokens differ"),
        ({"tokens": ["Ada"], "tags": ["O"]}, "tokens differ"),
    ],
)
def test_spans_that_cannot_be_placed_are_rejected(item, answer, cause):
    with pytest.raises(BadRecord, match=cause):
        checked(item, **answer)


def test_each_span_is_voted_on_alone_and_then_its_level():
    named, nominal, other = Span(0, 1, "X", "named"), Span(0, 1, "X", "nominal"), Span(2, 3, "Y")
    assert TASK.vote([(named, other), (nominal,), ()]) == (nominal,)
    assert TASK.vote([(named, other), (named, other), (nominal,)]) == (named, other)
    assert TASK.vote([(named,), (other,)]) == (other,)
