"""Pools as people really have them, and what `init` and `add` say of them."""

import io
import json
import os
import shlex
import shutil

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from aldaemon.formats.batches import render_batch
from aldaemon.formats.pools import pool_files, read_pool
from aldaemon.records import Offer
from aldaemon.service.commands import requests
from tests.cases.conftest import CASES
from tests.formats.helpers import parted, read_options
from tests.support.service import command

SPANS = "--pool pool.jsonl --task spans"
NAMES = {"s-1": ["0-2 PER", "4-5 LOC"], "s-2": ["1-4 ORG", "5-7 PER"]}
MORE_NAMES = NAMES | {"s-3": [], "s-4": ["0-2 ORG", "6-7 LOC"]}
BRAT = {"s-1": ["0-13 PER", "22-31 LOC"], "s-2": ["4-21 ORG", "28-41 PER"]}
TICKETS = {"t-1": "billing", "t-2": "delivery", "t-3": "bug", "t-4": "billing"}
PAPERS = {"p-1": "include", "p-2": "exclude", "p-5": "exclude"}
CHARGED = "I was charged twice for the March box"
PARCEL = "The parcel has sat at the depot for nine days"


def single(pool):
    return f"--pool {pool} --task single-label"


def items_of(desk):
    return [
        stored.item for stored in desk.ledger.items.at_rows(range(desk.ledger.items.row_count()))
    ]


def by_text(desk):
    return {item.text: label for item, label in desk.ledger.labels.resolved()}


@pytest.mark.parametrize(
    ("folder", "options", "name", "size", "export"),
    [
        (
            "d-bmes",
            SPANS,
            "train.conll",
            10,
            {"s-1": ["0-3 LOC"], "s-2": ["0-3 PER", "5-7 LOC"], "s-3": ["3-5 LOC"]},
        ),
        ("d-other-columns", SPANS, "numbered.conll", 10, MORE_NAMES),
        ("d-other-columns", SPANS, "two-tags.conll", 10, MORE_NAMES),
        ("h-conllu-and-iob2", "--pool pool.conllu --task spans", "answers.jsonl", 10, NAMES),
        ("h-conllu-and-iob2", SPANS, "names.iob2", 10, NAMES | {"s-3": []}),
        ("h-strict-xlsx", single("pool.xlsx"), "answers.csv", 12, dict([*TICKETS.items()][:2])),
        ("h-strict-xlsx", single("pool.jsonl"), "answers.xlsx", 12, dict([*TICKETS.items()][:3])),
        ("h-title-and-abstract", single("pool.csv"), "screened.csv", 10, PAPERS),
        ("h-title-and-abstract", single("pool.ris"), "screened.csv", 10, PAPERS),
    ],
)
def test_files_are_read_as_they_come(case, folder, options, name, size, export):
    desk = case(folder, options, name)
    assert (desk.export(), desk.causes()) == (export, [])
    assert desk.ledger.items.row_count() == size


def test_an_untagged_conll_pool_named_txt(case):
    items = items_of(case("d-txt-pool", "--pool pool.txt --task spans"))
    assert len(items) == 10
    assert " ".join(items[0].tokens) == "Marisel Quorn flew to Veldhaven on Monday ."
    assert all(len(item.pos) == len(item.tokens) for item in items)


def test_papers_are_the_same_in_a_table_and_in_ris(case):
    table, ris = (
        [(item.id, item.text) for item in items_of(case("h-title-and-abstract", single(name)))]
        for name in ("pool.csv", "pool.ris")
    )
    assert table == ris
    assert [text for _, text in table[:2]] == [
        "Moss growth on north-facing roofs\n\nWe measured moss on forty roofs over two winters.",
        "A letter on gutter design",
    ]


def test_label_studio_tasks_as_the_pool(case):
    desk = case("h-tool-files-as-pool", single("tasks.json"), "export.json")
    assert by_text(desk) == {CHARGED: "billing", PARCEL: "delivery"}
    assert desk.ledger.items.row_count() == 12


def test_a_brat_folder_as_the_pool(case):
    done = [f"brat/s-{number}.{suffix}" for number in (1, 2) for suffix in ("txt", "ann")]
    desk = case("h-tool-files-as-pool", "--pool brat --task spans", *done)
    assert desk.export() == BRAT
    assert {item.id for item in items_of(desk)} == {f"s-{number}" for number in range(1, 11)}
    assert "2 documents of the pool hold an answer" in desk.said
    assert len(pool_files(CASES / "h-tool-files-as-pool/brat")) == 10


def test_a_folder_can_be_added(case, tmp_path):
    desk = case("h-pool-with-labels", single("pool.csv"))
    (folder := tmp_path / "mails").mkdir()
    (folder / "m-1.txt").write_text("Where is it?")
    (folder / "m-2.txt").touch()
    result = command("add", desk.project.root, folder)
    assert "m-2.txt: the text is empty" in result.output
    [(path, request)] = requests.waiting(desk.project)
    [item], [] = parted(read_pool(path.with_name(request.copy), read_options()))
    assert (item.id, item.text) == ("m-1", "Where is it?")


def test_an_item_id_that_texts_share_is_no_id(case):
    desk = case("h-own-item-id", single("pool-without-id.jsonl"))
    items = items_of(desk)
    assert (len(items), desk.causes()) == (12, [])
    assert all(item.extra["item_id"].startswith("SKU") and item.id[0] == "t" for item in items)


@pytest.mark.parametrize(
    ("name", "first", "later", "task"),
    [
        ("p.csv", "item_id,text\n7.0,one\n", "7,two\n", "single-label"),
        ("p.txt", "Ada PROPN\nleft VERB\n", "\nBo PROPN\ncame VERB\n", "spans"),
    ],
)
def test_items_keep_their_ids_and_texts_when_the_pool_is_read_again(
    case, tmp_path, name, first, later, task
):
    (path := tmp_path / name).write_text(first)
    desk = case(".", f"--pool {path} --task {task}")
    before = [(item.id, item.text) for item in items_of(desk)]
    path.write_text(first + later)
    after, [] = parted(read_pool(path, desk.intake.options))
    assert [(item.id, item.text) for item in after[: len(before)]] == before
    assert len({item.id for item in after}) == 2 * len(before)


def test_init_says_how_to_join_pairs(case):
    desk = case("h-pair-tasks", single("pool.jsonl"))
    assert "12 rows share their text with another row but differ in 'reply'" in desk.said
    options = desk.said[desk.said.index("--text-column") :].splitlines()[0]
    joined = case("h-pair-tasks", f"{single('pool.jsonl')} {options}")
    assert len(items_of(joined)) == 12
    assert items_of(joined)[0].text == "When does the shop open\n\nAt nine on weekdays"
    assert "share their text" not in joined.said


def test_answers_in_the_pool_are_announced_and_one_step_counts_them(case):
    desk = case("h-pool-with-labels", single("pool.csv"))
    assert "4 rows of the pool hold an answer in `label` that is not counted" in desk.said
    assert desk.export() == {}
    step = shlex.split(desk.said.partition("count with: aldaemon")[2])
    for _ in range(2):
        assert "Copied 4 answers" in command(*step).output
    desk.look()
    assert (desk.export(), desk.causes()) == (TICKETS, [])
    [copy] = desk.labelled.iterdir()
    assert copy.stat().st_mtime_ns == (CASES / "h-pool-with-labels/pool.csv").stat().st_mtime_ns


ROWS = [
    {"id": 1, "text": "=one", "label": "a", "shop": "Lyon"},
    {"id": 2, "text": "two", "label": None, "shop": "Nice"},
    {"id": 3, "text": "three", "label": "b", "shop": None},
]


def workbook_of(rows):
    book = openpyxl.Workbook()
    for row in (rows[0], *map(dict.values, rows)):
        book.active.append(list(row))
    book.active["B2"].data_type = "s"
    book.save(out := io.BytesIO())
    return out.getvalue()


def parquet_of(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "options", "export"),
    [
        ("p.json", json.dumps(ROWS).encode(), "--task single-label", {"1": "a", "3": "b"}),
        ("p.xlsx", workbook_of(ROWS), "--task single-label", {"1": "a", "3": "b"}),
        ("p.parquet", parquet_of(ROWS), "--task single-label", {"1": "a", "3": "b"}),
        (
            "p.csv",
            "Key;Title;Abstract;Topics\nk1;Zoë;On roofs;a|b\nk2;Hail;;\nk3;Moss;;none".encode(
                "cp1252"
            ),
            "--task multi-label --id-column key --set columns.label=topics "
            "--set files.encoding=cp1252",
            {"k1": ["a", "b"], "k3": []},
        ),
        (
            "p.jsonl",
            b'{"id": "a", "text": "one", "labels": ["x"]}\n{"id": "b", "text": "2", "labels": []}',
            "--task multi-label",
            {"a": ["x"]},
        ),
        (
            "p.txt",
            b"# id = a\nAda NNP B-PER\nleft VBD O\n\n# id = b\nNo DT O\n",
            "--task spans",
            {"a": ["0-1 PER"], "b": []},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("p.") else "",
)
def test_answers_are_imported_from_any_file(case, tmp_path, name, data, options, export):
    (path := tmp_path / name).write_bytes(data)
    desk = case(".", f"--pool {path} {options} --import-labels")
    assert (desk.export(), desk.causes()) == (export, [])
    assert ("empty list" in desk.said) == (name == "p.jsonl")


def test_answers_are_imported_from_tools_files(case, tmp_path):
    desk = case("h-tool-files-as-pool", f"{single('export.json')} --import-labels")
    assert by_text(desk) == {CHARGED: "billing", PARCEL: "delivery"}
    folder = shutil.copytree(CASES / "h-tool-files-as-pool/brat", tmp_path / "brat")
    os.utime(folder / "s-1.ann", (1e9, 1e9))
    desk = case(".", f"--pool {folder} --task spans --import-labels")
    assert (desk.export(), desk.causes()) == (BRAT, [])
    assert [path.stat().st_mtime for path in desk.labelled.rglob("s-1.ann")] == [1e9]


def test_init_looks_at_the_start_of_a_large_pool(tmp_path):
    rows = "".join(f"text {number},{'a' * (number % 2)}\n" for number in range(30_000))
    (path := tmp_path / "p.csv").write_text(f"text,label\n{rows}")
    result = command("init", tmp_path / "project", *single(path).split())
    assert "At least 10,000 rows of the pool hold an answer" in result.output


@pytest.mark.parametrize("show", ["", "--show-column Label"])
def test_a_batch_that_is_sent_back_holds_no_answer(case, show):
    desk = case("a-batch-sent-back", f"{single('pool.jsonl')} {show}")
    assert ("stay out of batches: 'label'" in desk.said) == (not show)
    batch = render_batch([Offer(one, 0) for one in items_of(desk)], "jsonl", desk.intake.options)
    assert (b"billing" in batch) == bool(show)
    desk.write("batch-000001.jsonl", batch.decode())
    assert desk.export() == {}


def test_a_column_to_show_must_be_in_the_pool(tmp_path):
    options = single(CASES / "h-pair-tasks/pool.jsonl").split()
    result = command("init", tmp_path / "project", *options, "--show-column", "replies")
    assert result.exit_code and "did you mean 'reply'?" in result.output
    assert not (tmp_path / "project").exists()


@pytest.mark.parametrize(
    ("url", "is_refused"),
    [
        ("unix://:hunter2@/run/r.sock", True),
        ("redis://ana:hunter2@localhost/0", True),
        ("rediss://:hunter2/#?@localhost", True),
        ("redis://hunter2@localhost", True),
        ("unix:///run/r.sock?db=0&password=hunter2", True),
        ("rediss://localhost?ssl_%70assword=hunter2", True),
        ("unix:///run/redis@main/r.sock?db=1", False),
    ],
)
def test_init_writes_no_password(tmp_path, url, is_refused):
    options = single(CASES / "h-pair-tasks/pool.jsonl").split()
    result = command("init", tmp_path / "project", *options, "--set", f"redis.url={url}")
    assert ("ALDAEMON_REDIS_URL" in result.output, result.exit_code) == (is_refused, is_refused)
    assert "hunter2" not in result.output
    assert (tmp_path / "project").exists() != is_refused
