"""Exported labels."""

import io

import pytest

from aldaemon.errors import AldaemonError
from aldaemon.formats.containers.cells import safe_cell
from aldaemon.formats.exports import write_export
from aldaemon.records import Annotation, Item, Span
from tests.formats.helpers import answers_in


def exported(rows, kind, task):
    write_export(iter(rows), kind, task, out := io.StringIO(newline=""))
    return out.getvalue()


def test_a_pools_own_label_is_not_exported():
    item = Item("a", "Zoë", extra={"label": "old", "skip": True})
    assert (
        exported([(item, "x")], "jsonl", "single-label") == '{"id":"a","text":"Zoë","label":"x"}\n'
    )
    assert exported([(item, "x")], "csv", "single-label") == "id,text,label\r\na,Zoë,x\r\n"


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "content", [{"vector": [1.0, -2.5]}, {"tokens": ["a b", "#"], "pos": ["X", "#"]}]
)
def test_other_content_reads_back(kind, content):
    data = exported([(Item("a", **content), "x")], kind, "single-label")
    assert answers_in(f"out.{kind}", data) == [Annotation("a", "x", **content)]


def test_conll_of_tokens_reads_back():
    content = {"tokens": ["#", "New York", "Lyon", "x"], "pos": ["#", "NNP", "NNP", "NN"]}
    data = exported([(Item("a", **content), (Span(2, 4, "L"), Span(1, 2, "L")))], "conll", "spans")
    tags = ["O", "B-L", "B-L", "I-L"]
    assert answers_in("out.conll", data, "spans") == [Annotation("a", tags=tags, **content)]


def test_conll_of_text_is_cut_at_the_edges_of_spans():
    row = (Item("a", "🎉 Zoë Roy likes Lyonnais."), (Span(2, 9, "PER"), Span(16, 20, "LOC")))
    assert exported([row], "conll", "spans") == (
        "# id = a\n🎉\tO\nZoë\tB-PER\nRoy\tI-PER\nlikes\tO\nLyon\tB-LOC\nnais\tO\n.\tO\n\n"
    )


def test_conll_refuses_what_it_cannot_hold():
    with pytest.raises(AldaemonError, match="'a' has overlapping spans"):
        exported([(Item("a", "one two"), (Span(0, 7, "X"), Span(4, 7, "Y")))], "conll", "spans")
    with pytest.raises(AldaemonError, match="white space"):
        exported([(Item("a", tokens=["one\ntwo"]), ())], "conll", "spans")
    with pytest.raises(AldaemonError, match="single-label"):
        exported([], "conll", "single-label")


@pytest.mark.parametrize(
    ("value", "cell"),
    [("=1", "'=1"), (" @a", "' @a"), ("\tx", "'\tx"), ("-1", "-1"), (-0.5, "-0.5"), (None, "")],
)
def test_safe_cells(value, cell):
    assert safe_cell(value) == cell
