"""Our own annotation records, from files and from the stream."""

import gzip
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from aldaemon.formats.annotation_files import is_annotation_file, is_ignored_quietly
from aldaemon.records import Annotation, Span
from aldaemon.tools.reading import read_stream_entry
from tests.formats.helpers import annotations_in, answers_in, parted, read_options

TWO = [Annotation("a", "pos"), Annotation("b", "neg")]
LINES = '{"id": "a", "label": "pos"}\n{"id": "b", "label": "neg"}\n'
LIST = '[{"id": "a", "label": "pos"},\n {"id": "b", "label": "neg"}]'


def from_stream(record, *settings, **named):
    payload = record if isinstance(record, bytes) else json.dumps(record).encode()
    return parted(read_stream_entry(payload, read_options(*settings, **named)))


@pytest.mark.parametrize(
    "name", ["a.jsonl", "A.CSV", "b.tsv.gz", "17", "x.Xlsx", "d.ann", "e.conll"]
)
def test_files_that_are_read(name):
    assert is_annotation_file(Path(name))
    assert not is_ignored_quietly(Path(name))


@pytest.mark.parametrize(
    "name",
    [".a.jsonl", "~$a.xlsx", ".~lock.a.csv#", "a.csv~", "#a.csv#", "a.jsonl.tmp", "Thumbs.db"],
)
def test_files_that_hold_no_labels(name):
    assert not is_annotation_file(Path(name))
    assert is_ignored_quietly(Path(name))


@pytest.mark.parametrize("name", ["a.xls", "a.ods", "a.zip", "labels", "a.txt", "a.xlsx.gz"])
def test_files_that_may_hold_labels_are_not_passed_over(name):
    assert not is_annotation_file(Path(name))
    assert not is_ignored_quietly(Path(name))


def test_the_text_of_a_brat_pair_is_passed_over(tmp_path):
    (tmp_path / "a.ann").touch()
    assert is_ignored_quietly(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n\ufeff")),
        ("a.jsonl", LINES.replace("id", "ID").replace("label", "Label").rstrip()),
        ("a.jsonl", LIST.replace("\n", "")),
        ("a.jsonl.gz", gzip.compress(LINES.encode())),
        ("a.json", LIST),
        ("a.json", LINES),
        ("a.json", f'{{"annotations": {LIST}}}'),
        ("a.csv", "id,label\na,pos\nb,neg"),
        (
            "a.csv",
            "\ufeffsep=;\r\nLabels\r\n\r\n ID ;Label;;\r\n;;;\r\na; pos ;;\r\nb;neg\r\nc;\r\n",
        ),
        ("a.csv", 'id, label, note\ra, pos, "x, y"\rb, neg\r'),
        ("a.csv", "id,label\na,pos\n\ufeffid,label\nb,neg\n"),
        ("a.csv", "id\tlabel\na\tpos\nb\tneg\n"),
        ("a.tsv", 'id\tnote\tlabel\na\t"so he said\tpos\nb\tend"\tneg\n'),
        ("a.csv", "id,item_id,label\n1,a,pos\n2,b,neg\n"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(name, data):
    assert [replace(each, extra={}) for each in answers_in(name, data)] == TWO


def test_a_json_document_under_the_wrong_name_is_told_so():
    _, rejections = annotations_in("a.jsonl", json.dumps(json.loads(LIST), indent=1))
    assert "name a JSON document .json" in rejections[0].cause


def test_columns_can_be_named():
    data = "id,Ticket,Body,label,Mood\n1,a,Hi,old,pos\n"
    columns = {"id": "ticket", "text": "body", "label": "mood"}
    assert answers_in("a.csv", data, columns=columns) == [
        Annotation("a", "pos", text="Hi", extra={"id": "1"})
    ]


def test_other_single_values_go_with_the_answer_but_no_suggestion_does():
    record = {"id": 3, "item_id": "a", "label": "x", "reply": "Yes", "to": [1], "suggestion": "y"}
    [annotation] = answers_in("a.jsonl", json.dumps(record))
    assert (annotation.id, annotation.extra) == ("a", {"id": "3", "reply": "Yes"})


def test_a_table_without_answers_is_rejected_once():
    [], [rejection] = annotations_in("a.csv", "id,mood\na,pos\nb,label\n")
    assert rejection.line == 0
    assert "columns.label" in rejection.cause and "'mood'" in rejection.cause


@pytest.mark.parametrize(
    ("task", "record", "annotation"),
    [
        ("single-label", {"id": 7.0, "label": 1}, Annotation("7", "1")),
        ("single-label", {"id": " a ", "label": True}, Annotation("a", "true")),
        ("single-label", {"id": "a", "labels": [" x "]}, Annotation("a", "x")),
        ("single-label", {"id": "a", "label": "x", "skip": False}, Annotation("a", "x")),
        ("single-label", {"id": "a", "label": None, "skip": True}, Annotation("a", skip=True)),
        ("single-label", {"id": "a", "retract": True}, Annotation("a", retract=True)),
        ("single-label", {"text": " Hi", "label": "x"}, Annotation(None, "x", text=" Hi")),
        ("single-label", {"vector": [1, 2], "label": "x"}, Annotation(label="x", vector=[1, 2])),
        (
            "single-label",
            {"id": "a", "label": "x", "annotator": 3, "at": "1970-01-01T00:01:00"},
            Annotation("a", "x", annotator="3", at=60),
        ),
        (
            "single-label",
            {"id": "a", "label": "x", "at": "1970-01-01 02:00+01:00"},
            Annotation("a", "x", at=3600),
        ),
        ("multi-label", {"id": "a", "label": "x; y"}, Annotation("a", labels=["x; y"])),
        ("multi-label", {"id": "a", "labels": ["x", 2, "x"]}, Annotation("a", labels=["x", "2"])),
        ("multi-label", {"id": "a", "labels": []}, Annotation("a", labels=[])),
        ("spans", {"id": "a", "spans": []}, Annotation("a", spans=[])),
        ("spans", {"id": "a", "tags": ["O", "B-X"]}, Annotation("a", tags=["O", "B-X"])),
        (
            "spans",
            {"id": "a", "spans": [{"start": 0, "end": 2, "label": "X", "level": "named"}]},
            Annotation("a", spans=[Span(0, 2, "X", "named")]),
        ),
    ],
)
def test_records(task, record, annotation):
    assert from_stream(record, task) == ([annotation], [])
    assert answers_in("a.jsonl", json.dumps(record), task) == [annotation]


@pytest.mark.parametrize(
    ("task", "record", "cause"),
    [
        ("single-label", {"id": "a"}, "no answer"),
        ("single-label", {"id": "a", "label": " "}, "no answer"),
        ("single-label", {"id": "a", "text": "t", "lable": "x"}, "'lable'"),
        ("single-label", {"id": "a", "text": "t", "suggestion": "y", "lable": "x"}, "'lable'"),
        ("single-label", {"label": "x"}, "neither an id nor a text"),
        ("single-label", {"id": ["a"], "label": "x"}, "id should be"),
        ("single-label", {"id": True, "label": "x"}, "id should be"),
        ("single-label", {"id": 1.2345678901234567e19, "label": "x"}, "lost digits"),
        ("single-label", {"id": "a", "label": "x", "skip": True}, "one answer"),
        ("single-label", {"id": "a", "label": "x", "labels": ["y"]}, "one answer"),
        ("single-label", {"id": "a", "label": ["x", "y"]}, "one label"),
        ("single-label", {"id": "a", "label": {"x": 1}}, "text or a number"),
        ("single-label", {"id": "a", "spans": []}, "takes label"),
        ("single-label", {"id": "a", "skip": "perhaps"}, "true or false"),
        ("single-label", {"id": "a", "label": "x", "at": "1/2/2027"}, "ISO 8601"),
        ("single-label", {"id": "a", "label": "x", "at": "0001-01-01T00:00+05"}, "1970"),
        ("single-label", {"id": "a", "label": "x" * 501}, "limit of 500"),
        ("multi-label", {"id": "a", "labels": ["x", ""]}, "empty"),
        ("spans", {"id": "a", "label": "x"}, "list of spans"),
        ("spans", {"id": "a", "spans": [{"start": 2, "end": 2, "label": "X"}]}, "start < end"),
        ("spans", {"id": "a", "spans": [{"start": False, "end": 2, "label": "X"}]}, "whole"),
        ("spans", {"id": "a", "tags": ["O", 1]}, "strings"),
        ("spans", "words", "JSON object"),
    ],
)
def test_a_bad_record_is_rejected_alone_and_kept(task, record, cause):
    good = {"id": "z", "skip": True}
    lines = "\n".join(map(json.dumps, [good, record, good]))
    for annotations, [rejection] in (
        from_stream([good, record, good], task),
        annotations_in("a.jsonl", lines, task),
    ):
        assert annotations == [Annotation("z", skip=True)] * 2
        assert rejection.line == 2 and cause in rejection.cause
        assert json.loads(rejection.record) == record


@pytest.mark.parametrize("payload", [b"", b"{", b'[{"id": "a", "label": "x"}, {', b"\xff\xfe[\0"])
def test_a_broken_stream_entry_is_rejected_whole(payload):
    [], [rejection] = from_stream(payload)
    assert rejection.record == payload.decode(errors="replace").replace("\ufffd", "?")


@pytest.mark.parametrize(
    "record",
    [
        {"id": "a", "text": "t"},
        {"id": "a", "text": "t", "label": None, "source": "mail"},
        {"id": "a", "text": "t", "source": "mail", "suggestion": "x", "confidence": 0.5},
    ],
)
def test_an_unanswered_item_is_no_error_in_a_file_but_is_in_the_stream(record):
    assert answers_in("a.jsonl", json.dumps(record)) == []
    assert "no answer" in from_stream(record)[1][0].cause


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("Bug; billing;", ["bug", "billing"]),
        ("bug|billing", ["bug", "billing"]),
        ("bug, billing", ["bug", "billing"]),
        ("app, mobile", ["app, mobile"]),
        ("bug; app, mobile", ["bug", "app, mobile"]),
        ("bug, app, mobile", ["bug", "app, mobile"]),
        ('[""bug"", ""app, mobile""]', ["bug", "app, mobile"]),
        ("['bug', 'billing']", ["bug", "billing"]),
        ("None", []),
        ("[]", []),
    ],
)
def test_several_labels_in_a_cell(cell, labels):
    declared = ["bug", "billing", "app, mobile"]
    [annotation] = answers_in("a.csv", f'id,labels\na,"{cell}"\nb,\n', "multi-label", declared)
    assert annotation.labels == labels


@pytest.mark.parametrize(
    ("cell", "declared", "label"),
    [
        ("1.0", None, "1"),
        ("1.0", ["1.0", "1.5"], "1.0"),
        ("TRUE", ["true", "false"], "true"),
        ("US", ["US", "us"], "US"),
        ("none", None, "none"),
        ("'+1", None, "+1"),
    ],
)
def test_one_label_in_a_cell(cell, declared, label):
    annotations = answers_in("a.csv", f"id,label\n7.0,{cell}", labels=declared)
    assert annotations == [Annotation("7", label)]


@pytest.mark.parametrize(
    ("task", "cell", "cause"),
    [
        ("single-label", "#N/A", "error"),
        ("multi-label", "['a' 'b']", "list"),
        ("multi-label", ";", "none"),
        ("spans", "Lyon", "LABEL: its words"),
        ("spans", "LOC: Paris", "not in the text"),
        ("spans", "LOC: Lyon", "2 times"),
        ("spans", "LOC: Lyon #3", "not in the text"),
    ],
)
def test_an_unclear_cell_is_rejected(task, cell, cause):
    [], [rejection] = annotations_in("a.csv", f"id,text,label\na,Lyon to Lyon,{cell}", task)
    assert rejection.line == 2 and cause in rejection.cause


def test_spans_by_their_words():
    data = "id,text,spans\na,Lyons saw Lyon and Lyon at 9:30,loc: Lyon #2; TIME: 9:30\nb,Hi,none"
    first, second = answers_in("a.csv", data, "spans", ["LOC", "TIME"])
    assert first.spans == [Span(19, 23, "LOC"), Span(27, 31, "TIME")]
    assert second.spans == []


@pytest.mark.parametrize("row", ['x,"pos', 'x,"po"s', "x,pos,more", "x,p\udcf6s"])
def test_a_bad_row_spares_its_neighbours(row):
    data = f'id,label\na,pos\n{row}\nb,"neg"\n'.encode(errors="surrogateescape")
    annotations, [rejection] = annotations_in("a.csv", data)
    assert (annotations, rejection.line) == (TWO, 3)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_by_name(encoding):
    data = "id,label\na,très\n".encode(encoding)
    [], [rejection] = annotations_in("a.csv", data)
    assert "files.encoding" in rejection.cause
    assert answers_in("a.csv", data, encoding=encoding) == [Annotation("a", "très")]
    for name, utf8 in [
        ("a.csv", "\ufeffid,label\na,très"),
        ("a.json", '{"id":"a","label":"très"}'),
    ]:
        assert answers_in(name, utf8, encoding=encoding) == [Annotation("a", "très")]


@pytest.mark.parametrize(
    ("name", "data", "complete", "line"),
    [
        ("a.jsonl", LINES + '{"id": "c", "la', TWO, 3),
        ("a.json", LINES + '{"id": "c", "la', TWO, 3),
        ("a.csv", 'id,label\na,pos\nb,neg\nc,"one\n', TWO, 4),
        ("a.json", LIST[:-1], [], 0),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-4], [], 0),
        ("a.xlsx", b"PK\x03\x04", [], 0),
    ],
)
def test_an_unfinished_end_is_a_fault_only_once_the_file_has_settled(name, data, complete, line):
    assert annotations_in(name, data, settled=False) == (complete, [])
    annotations, [rejection] = annotations_in(name, data)
    assert (annotations, rejection.line) == (complete, line)


def test_a_last_row_without_its_line_end_waits():
    assert answers_in("a.csv", "id,label\na,pos\nb,ne", settled=False) == TWO[:1]


@pytest.mark.parametrize(
    "tags", ["B-P I-P O B-L B-L", "I-P I-P O I-L B-L", "B-P E-P O S-L S-L", "B-P L-P O U-L U-L"]
)
def test_conll_schemes(tags):
    rows = "".join(f"{w} NN {tag}\r\n" for w, tag in zip("#b#de", tags.split(), strict=True))
    data = f"-DOCSTART- -X- O\n\n# a note\n# sent_id = s1\n{rows}\nnext NN O\n"
    assert answers_in("a.conll", data, "spans", settled=False) == [
        Annotation("s1", tags=["B-P", "I-P", "O", "B-L", "B-L"], tokens=[*"#b#de"], pos=["NN"] * 5)
    ]


def test_a_bad_conll_sentence_is_rejected_alone():
    data = "a O\n\nb O\nc\n\nd NN PER\n\ne B-X\n"
    annotations, rejections = annotations_in("a.conll", data, "spans")
    assert [each.tokens for each in annotations] == [["a"], ["e"]]
    assert [each.line for each in rejections] == [3, 6]
