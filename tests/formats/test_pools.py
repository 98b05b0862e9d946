"""Pools and labelled corpora."""

import datetime
import decimal
import gzip
import io
import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from aldaemon.config.sections import Columns
from aldaemon.errors import AldaemonError
from aldaemon.formats.pools import guess_task, read_corpus, read_pool
from aldaemon.records import Annotation, Item, Span
from tests.formats.helpers import answers_in, parted, pool_in, read_options

ROWS = [{"id": 7, "text": 'Say "hi",\nZoë', "from": "mail"}, {"id": 8, "text": "b", "from": "web"}]
ITEMS = [Item(str(row["id"]), row["text"], extra={"from": row["from"]}) for row in ROWS]
CSV = 'id,text,from\n7,"Say ""hi"",\nZoë",mail\n8.0,b,web\n'


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def parquet(table, **options):
    pyarrow.parquet.write_table(table, out := io.BytesIO(), **options)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("p.jsonl", "\n".join(map(json.dumps, ROWS))),
        ("p.json", json.dumps(ROWS, indent=2)),
        ("p.JSON.GZ", gzip.compress(json.dumps({"data": ROWS}).encode())),
        ("p.csv", CSV),
        ("p.csv", f"Tickets, March\n\n{CSV}\n,,\n"),
        ("p.csv.gz", gzip.compress(CSV.encode("utf-8-sig"))),
        ("p.tsv", 'ID\tText\tfrom\r\n7\t"Say ""hi"",\nZoë"\tmail\r\n8\tb\tweb'),
        ("p.txt", 'id\ttext\tfrom\n7\t"Say ""hi"",\nZoë"\tmail\n8\tb\tweb'),
        ("p.xlsx", workbook([[None, *row] for row in (ROWS[0], *map(dict.values, ROWS))])),
        ("p.parquet", parquet(pyarrow.Table.from_pylist(ROWS), row_group_size=1)),
        (
            "p.xlsx",
            workbook(
                [["Text"], ["is what this sheet is about"]],
                [["Tickets"], [], list(ROWS[0]), [], list(ROWS[0].values())],
                [list(ROWS[0]), [8.0, "b", "web"]],
            ),
        ),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_every_format_gives_the_same_items(tmp_path, name, data):
    assert pool_in(tmp_path / name, data) == (ITEMS, [])


@pytest.mark.parametrize(
    ("name", "data", "lines"),
    [("p.csv", CSV, [2, 4]), ("p.json", json.dumps(ROWS, indent=1), [2, 7])],
)
def test_lines_are_those_that_an_editor_shows(tmp_path, name, data, lines):
    (path := tmp_path / name).write_text(data)
    assert [line for line, _ in read_pool(path, read_options())] == lines


def test_a_long_json_list_is_read_in_pieces(tmp_path):
    rows = [{"id": n, "text": "é\\]" * (n % 50 + 1), "score": n / 7} for n in range(6000)]
    items, [] = pool_in(tmp_path / "p.json", json.dumps(rows))
    assert [item.record() for item in items] == [row | {"id": str(row["id"])} for row in rows]


def test_ids_from_content_do_not_depend_on_format_or_order(tmp_path):
    lines, _ = pool_in(tmp_path / "p.txt", "one\r\n\r\ntwo, too\r\n")
    table, _ = pool_in(tmp_path / "p.csv", 'text\n"two, too"\none\n')
    assert lines == table[::-1]
    assert lines[0].id != lines[1].id


def test_conll_as_a_pool(tmp_path):
    [item], [] = pool_in(tmp_path / "p.txt", "Lyon NNP B-LOC\n", "spans")
    assert (item.tokens, item.pos) == (["Lyon"], ["NNP"])


def test_named_columns_leave_no_field_that_hides_the_items_own(tmp_path):
    data = "id,text,Ticket,body\n1,title,T-1,Hi\n"
    [item], [] = pool_in(tmp_path / "p.csv", data, columns={"id": "ticket", "text": "body"})
    assert item.record() == {"id": "T-1", "text": "Hi", "pool_id": "1", "pool_text": "title"}


@pytest.mark.parametrize(
    ("task", "fields", "content"),
    [
        ("spans", {"tokens": ["a"], "pos": ["DT"]}, {"tokens": ["a"], "pos": ["DT"]}),
        ("spans", {"text": "a", "tokens": ["a"]}, {"tokens": ["a"], "extra": {"text": "a"}}),
        ("single-label", {"text": "a", "tokens": 1}, {"text": "a", "extra": {"tokens": 1}}),
        ("single-label", {"text": "a", "vector": "x"}, {"text": "a", "extra": {"vector": "x"}}),
        ("single-label", {"text": "a", "vector": [1]}, {"vector": [1], "extra": {"text": "a"}}),
        ("single-label", {"text": 12}, {"text": "12"}),
    ],
)
def test_content(tmp_path, task, fields, content):
    items, [] = pool_in(tmp_path / "p.jsonl", json.dumps({"id": "a"} | fields), task)
    assert items == [Item("a", **content)]


def test_a_vector_is_just_a_field_when_features_come_from_text(tmp_path):
    (path := tmp_path / "p.jsonl").write_text('{"id": "a", "text": "Hi", "vector": [1]}')
    items, [] = parted(read_pool(path, replace(read_options(), ignore_vectors=True)))
    assert items == [Item("a", "Hi", extra={"vector": [1]})]


def test_vectors_in_cells(tmp_path):
    data = 'id,vector\na,"[1, 2.5]"\nb,[1. 2.5e0]\nc,1 2.5\nd,"[1, NaN]"\ne,1 1e39\nf,"1,5 2"\n'
    items, rejections = pool_in(tmp_path / "p.csv", data)
    assert [item.vector for item in items] == [[1, 2.5]] * 3
    assert [(each.line, "finite" in each.cause) for each in rejections] == [
        (line, True) for line in (5, 6, 7)
    ]


def test_parquet_values_become_what_json_can_hold(tmp_path):
    columns = {
        "id": [b"a", b"b"],
        "vector": pyarrow.array([[0.5], [float("nan")]], pyarrow.list_(pyarrow.float32(), 1)),
        "when": pyarrow.array([1, 2], pyarrow.timestamp("ns")),
        "price": [decimal.Decimal("1.50")] * 2,
        "score": [float("nan")] * 2,
    }
    [item], [rejection] = pool_in(tmp_path / "p.parquet", parquet(pyarrow.table(columns)))
    extra = {"when": "1970-01-01 00:00:00.000000001", "price": "1.50", "score": None}
    assert (item, rejection.line) == (Item("a", vector=[0.5], extra=extra), 2)


def test_a_damaged_parquet_file_never_loses_rows_in_silence(tmp_path):
    whole = parquet(pyarrow.Table.from_pylist(ROWS))
    for place in range(4, len(whole)):
        with suppress(AldaemonError):
            damaged = whole[:place] + b"\x01" + whole[place + 1 :]
            assert sum(map(len, pool_in(tmp_path / "p.parquet", damaged))) == len(ROWS)


def test_workbook_values_become_what_json_can_hold(tmp_path):
    rows = [["id", "text", "day"], ["007", "a_x000D_\nb", datetime.date(2026, 3, 1)]]
    items, [] = pool_in(tmp_path / "p.xlsx", workbook(rows))
    assert items == [Item("007", "a\r\nb", extra={"day": "2026-03-01"})]


def test_a_bad_record_is_rejected_alone(tmp_path):
    bad = ['{"id": "x"}', '{"text": " "}', '{"text": ["a"]}', '{"id": [], "text": "a"}', "{", "3"]
    bad.append('{"tokens": ["a"], "pos": ["DT", "NN"]}')
    items, rejections = pool_in(tmp_path / "p.jsonl", "\n".join([*bad, '{"text": "fine"}']))
    assert [item.text for item in items] == ["fine"]
    assert [each.line for each in rejections] == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("name", "data", "columns", "words"),
    [
        ("p.xls", "", {}, [".xlsx"]),
        (
            "p.json",
            '[{"data": {"image": "/data/upload/1/a.png"}}]',
            {},
            ["columns.text", "'image'"],
        ),
        ("p.ris", "TI  - Moss\n", {}, ["TY  -"]),
        ("p.csv", "key,body,type\n1,Hi,text\n", {}, ["columns.text", "'body'"]),
        ("p.jsonl", '{"body": "Hi"}', {}, ["columns.text", "'body'"]),
        ("p.xlsx", workbook([["key", "body"]]), {}, ["columns.text", "'body'"]),
        ("p.csv", "id,text\n1,Hi\n", {"text": "body"}, ["columns.text", "'body'", "'text'"]),
        ("p.csv", "id,text\n1,Hi\n", {"id": "key"}, ["columns.id", "'key'"]),
        ("p.csv", "text,text\na,b\n", {}, ["two columns"]),
        ("p.csv", "text\nHi\n".encode("utf-16"), {}, ["files.encoding"]),
        ("p.json", '[{"text": "a"}\n{"text": "b"}]', {}, ["line 2"]),
        ("p.csv.gz", "text\nHi\n", {}, ["gzip"]),
        ("p.parquet", "text\nHi\n", {}, ["Parquet"]),
        ("p.xlsx", "text\nHi\n", {}, ["xlsx"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused_with_its_name(tmp_path, name, data, columns, words):
    with pytest.raises(AldaemonError) as rejection:
        pool_in(tmp_path / name, data, columns=columns)
    assert all(word in str(rejection.value) for word in [name, *words])


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(AldaemonError, match=r"p\.csv: No such file"):
        list(read_pool(tmp_path / "p.csv", read_options()))


def test_heavy_libraries_wait_until_needed_and_a_missing_one_is_named(tmp_path):
    (tmp_path / "p.parquet").touch()
    script = """
import pathlib, sys
from aldaemon.formats import batches, exports, options, pools
from aldaemon.tools import reading
assert not sys.modules.keys() & {"openpyxl", "pyarrow", "numpy"}
sys.modules["pyarrow"] = None
list(pools.read_pool(pathlib.Path(sys.argv[1]), options.ReadOptions("spans")))
"""
    command = [sys.executable, "-c", script, tmp_path / "p.parquet"]
    last = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "AldaemonError" in last and "aldaemon[parquet]" in last


SENTENCE = Item("a", tokens=["Lyon"], pos=["NNP"])


@pytest.mark.parametrize(
    ("name", "data", "task", "item", "answer"),
    [
        ("c.csv", "id,text,label\na,Hi,1", "single-label", Item("a", "Hi"), {"label": "1"}),
        ("c.csv", "id,text,labels\na,Hi,x;y", "multi-label", Item("a", "Hi"), {"labels": [*"xy"]}),
        (
            "c.jsonl",
            '{"id": "a", "text": "Hi", "label": ["x"], "n": 1}',
            "multi-label",
            Item("a", "Hi", extra={"n": 1}),
            {"labels": ["x"]},
        ),
        ("c.txt", "# id = a\nLyon NNP B-LOC\n", "spans", SENTENCE, {"tags": ["B-LOC"]}),
        (
            "c.jsonl",
            json.dumps(
                SENTENCE.record() | {"tags": ["O"], "spans": [[0, 1, "LOC"]], "nested_spans": []}
            ),
            "spans",
            SENTENCE,
            {"spans": [Span(0, 1, "LOC")]},
        ),
    ],
)
def test_corpora(tmp_path, name, data, task, item, answer):
    (path := tmp_path / name).write_text(data)
    assert guess_task(path, Columns()) == task
    assert [entry[1:] for entry in read_corpus(path, read_options(task))] == [
        (item, Annotation("a", **answer))
    ]


def test_a_corpus_needs_labels(tmp_path):
    (path := tmp_path / "c.csv").write_text("text,mood\nHi,pos\nHo,\n")
    with pytest.raises(AldaemonError, match=r"columns\.label.*'mood'"):
        guess_task(path, Columns())
    example, rejection = read_corpus(path, read_options(columns={"label": "mood"}))
    assert (example[1].extra, example[2].label, rejection.line) == ({}, "pos", 3)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("p.csv", "Abstract Note,Title\nOn roofs.,Moss\n,Hail\n"),
        ("p.txt", "PT\tTI\tAB\nJ\tMoss\tOn roofs.\nJ\tHail\t\n"),
        ("p.jsonl", '{"Article Title": "Moss ", "Abstract": "On roofs."}\n{"title": "Hail"}'),
        (
            "p.ris",
            "\ufeffProvider: x\r\n\r\n1.\r\nTY  - JOUR\r\nT1  - Moss\r\nN2  - On\r\nroofs.\r\n\r\n"
            "LB  - key\r\nTY  - JOUR\r\nTI  - Hail\r\nAB  -\r\nER  -",
        ),
    ],
)
def test_a_title_and_an_abstract_are_one_text(tmp_path, name, data):
    items, [] = pool_in(tmp_path / name, data)
    assert [item.text for item in items] == ["Moss\n\nOn roofs.", "Hail"]
    assert "label" not in items[0].extra


def test_every_named_text_column_must_be_there(tmp_path):
    with pytest.raises(AldaemonError, match="no column is named 'replies'"):
        pool_in(tmp_path / "p.csv", "ask,reply\na,b\n", columns={"text": ["ask", "replies"]})


def test_an_answer_with_part_of_a_joined_text_goes_by_its_id():
    [answer] = answers_in("a.csv", "id,title,label\np-1,Moss,x\n")
    assert (answer.id, answer.text) == ("p-1", None)


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        ({"review": "Hi", "stars": 4}, {}),
        ({"doc": {"body": "Hi", "by": "Al"}}, {"text": "doc.body"}),
        ({"body": "Hi", "shop": "Lyon"}, {"text": "body"}),
    ],
)
def test_a_label_studio_task_is_its_data(tmp_path, data, columns):
    tasks = json.dumps([{"id": 7, "data": data | {"item_id": "a"}}])
    [item], [] = pool_in(tmp_path / "p.json", tasks, columns=columns)
    assert (item.id, item.text) == ("a", "Hi")


def test_a_folder_of_texts(tmp_path):
    texts = {"a.txt": "one\r\n", "b/a.TXT": "two", ".git/c.txt": "x", "project/d.txt": "x"}
    for name, text in (texts | {"project/aldaemon.toml": "", "e.txt": "é"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode("cp1252"))
    items, [rejection] = parted(read_pool(tmp_path, read_options()))
    assert items == [Item("a", "one\r\n"), Item("b/a", "two")]
    assert rejection.cause.startswith("e.txt: this is not UTF-8")
