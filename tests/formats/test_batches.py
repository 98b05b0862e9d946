"""Batches written as files, filled in and read back."""

import csv
import io
import json
import shutil
import subprocess

import openpyxl
import pytest

from aldaemon.formats.batches import offer_record, render_batch
from aldaemon.records import Item, Offer, Span
from tests.formats.helpers import annotations_in, answers_in, read_options

IDS = ["007", "12345678901234567890", "1e5", "1-2", "7", "7.0", "TRUE", "=A1", "'07", "Mar-5", "-3"]
TEXTS = ["=1+1", "@home", "-- bye", "+1", "'=x", 'a,"b"\nc', "Zoë 🎉", "#N/A", "a", "b", "c"]
OFFERS = [Offer(Item(*pair), 1, "pos", 0.5) for pair in zip(IDS, TEXTS, strict=True)]
both_kinds = pytest.mark.parametrize("kind", ["csv", "xlsx"])


def with_suggestions_copied(data, kind):
    if kind == "xlsx":
        book = openpyxl.load_workbook(io.BytesIO(data))
        for row in book.active.iter_rows(min_row=2):
            row[3].value, row[3].data_type = row[2].value, "s"
        book.save(out := io.BytesIO())
        return out.getvalue()
    header, *rows = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    csv.writer(out := io.StringIO()).writerows([header, *([*r[:3], r[2], *r[4:]] for r in rows)])
    return out.getvalue().encode("utf-8-sig")


def accepted(offers, kind, *settings):
    data = with_suggestions_copied(render_batch(offers, kind, read_options(*settings)), kind)
    return answers_in(f"batch.{kind}", data, *settings)


def test_records_for_programs():
    item = Item("a", "Hi", extra={"n": 1, "item_id": "sku-1", "email": "a@example.org"})
    how = read_options(columns={"show": ["N", "item_id"]})
    base = {"id": "a", "text": "Hi", "n": 1, "pool_item_id": "sku-1"}
    offers = [Offer(item, 0), Offer(item, 1, (), 0.0), Offer(item, 1, (Span(0, 2, "X"),), 0.5)]
    records = [
        base,
        base | {"suggestion": [], "confidence": 0},
        base | {"suggestion": [{"start": 0, "end": 2, "label": "X"}], "confidence": 0.5},
    ]
    assert [offer_record(offer, how) for offer in offers] == records
    assert list(map(json.loads, render_batch(offers, "jsonl", how).splitlines())) == records


@both_kinds
@pytest.mark.parametrize("task", ["single-label", "multi-label", "spans"])
def test_an_untouched_batch_holds_no_answer_whatever_the_pool_has(kind, task):
    names = [
        "Label",
        "labels",
        "tags",
        "skip",
        "retract",
        "annotator",
        "annotation_id",
        "lead_time",
    ]
    extra = dict.fromkeys([*names, "mood", "pool_skip", "Comments"], "1") | {"answer": "ignore"}
    offers = [Offer(Item("1", "Hi", extra=extra), 1, "x", 0.5), Offer(Item("2", "Ho"), 0)]
    data = render_batch(
        offers, kind, read_options(task, columns={"label": "mood", "show": [*extra]})
    )
    assert annotations_in(f"b.{kind}", data, task, columns={"label": "mood"}) == ([], [])


def test_a_shown_answer_is_renamed_for_programs_too():
    offers = [Offer(Item("1", "Hi", extra={"Label": "old", "cats": {"a": 1}}), 1, "x", 0.5)]
    data = render_batch(offers, "jsonl", read_options(columns={"show": ["label", "cats"]}))
    assert json.loads(data)["pool_Label"] == "old"
    assert annotations_in("b.jsonl", data) == ([], [])


@both_kinds
def test_a_sheet_has_only_the_columns_that_are_shown(kind):
    offers = [Offer(Item("1", "Hi", extra={"email": "a@example.org", "shop": "Lyon"}), 0)]
    data = render_batch(offers, kind, read_options(columns={"show": ["shop"]}))
    if kind == "csv":
        names, row = csv.reader(io.StringIO(data.decode("utf-8-sig")))
    else:
        names, row = openpyxl.load_workbook(io.BytesIO(data)).active.values
    assert (list(names[6:]), list(row[6:])) == (["shop"], ["Lyon"])


@pytest.mark.parametrize("field", ["text", "body"])
def test_a_vector_goes_out_with_its_caption(field):
    item = Item("a", vector=[1.0], extra={field: "A cat", "owner": "Ana"})
    record = offer_record(Offer(item, 0), read_options(columns={"text": field}))
    assert record == {"id": "a", "vector": [1.0], "text": "A cat"}


@pytest.mark.parametrize("text", ["Ada went home. " * 2500, "Ada " + "🎉" * 17_000], ids=len)
@pytest.mark.parametrize(
    ("task", "suggestion"), [("spans", (Span(0, 3, "PER"),)), ("single-label", "x")]
)
def test_a_text_too_long_for_a_cell_is_marked_and_its_row_goes_by_id(text, task, suggestion):
    data = render_batch([Offer(Item("a", text), 1, suggestion, 0.5)], "xlsx", read_options(task))
    book = openpyxl.load_workbook(io.BytesIO(data))
    cell = book.active["B2"].value
    assert cell.startswith(f"[Too long for a cell: {len(text):,} characters.")
    assert len(cell.encode("utf-16-le")) <= 2 * 32_767
    assert ("Ada" in cell, book.active["C2"].value) == (
        (False, None) if task == "spans" else (True, "x")
    )
    book.active["E2"] = "x"
    book.save(out := io.BytesIO())
    [answer] = answers_in("b.xlsx", out.getvalue(), task)
    assert (answer.id, answer.text, answer.skip) == ("a", None, True)


@both_kinds
def test_ids_and_texts_come_back_as_they_were(kind):
    answers = [(each.id, each.text, each.label) for each in accepted(OFFERS, kind)]
    assert answers == [(offer.item.id, offer.item.text, "pos") for offer in OFFERS]


def test_no_cell_is_a_formula():
    offers = [Offer(Item("=1", "=2\x00", extra={"=3": "=4", "list": [1]}), 1, "=5", 0.5)]
    how = read_options(labels=["=5", "=6"], columns={"show": ["=3", "list"]})
    rows = csv.reader(io.StringIO(render_batch(offers, "csv", how).decode("utf-8-sig")))
    assert [cell[:3] for row in rows for cell in row if "=" in cell] == [f"'={n}" for n in "31254"]
    book = openpyxl.load_workbook(io.BytesIO(render_batch(offers, "xlsx", how)))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}


def test_a_workbook_offers_the_declared_labels():
    data = render_batch(OFFERS, "xlsx", read_options(labels=["pos", "app, mobile"]))
    book = openpyxl.load_workbook(io.BytesIO(data))
    rule = book.active.data_validations.dataValidation[0]
    assert (str(rule.sqref), rule.formula1) == ("D2:D12", "choices!$A$1:$A$2")
    assert list(book["choices"].values) == [("pos",), ("app, mobile",)]
    assert book.active["B2"].alignment.wrap_text


@both_kinds
def test_suggested_labels_can_be_copied(kind):
    suggestions = [(), ("a", "b"), ("app, mobile",), ("none",), ("+1", "1.0", "a;b")]
    offers = [Offer(Item("a", "Hi"), 1, labels, 0.5) for labels in suggestions]
    assert [tuple(each.labels) for each in accepted(offers, kind, "multi-label")] == suggestions


@both_kinds
def test_suggested_spans_can_be_copied(kind):
    suggestions = [
        (Item("a", "🎉 Lyon,\r\nthen Lyon"), (Span(14, 18, "LOC"),), ["Lyon"]),
        (Item("b", "林美咲は京都"), (Span(0, 3, "PER"), Span(4, 6, "LOC")), ["林美咲", "京都"]),
        (Item("c", "=a; b"), (Span(1, 5, "X", "named"),), ["a; b"]),
        (Item("d", tokens=["in", "New", "York"]), (Span(1, 3, "LOC"),), ["New York"]),
        (Item("e", "Hi"), (), []),
    ]
    answers = accepted(
        [Offer(item, 1, spans, 0.5) for item, spans, _ in suggestions], kind, "spans"
    )
    found = [[each.text[span.start : span.end] for span in each.spans] for each in answers]
    assert found == [words for _, _, words in suggestions]
    assert answers[0].spans[0].end == len(answers[0].text)


@both_kinds
def test_an_item_with_a_vector_is_named_by_its_id_alone(kind):
    [answer] = accepted([Offer(Item("a", vector=[1.0]), 1, "x", 0.5)], kind)
    assert (answer.id, answer.text) == ("a", None)


@pytest.mark.tools
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")
@both_kinds
def test_a_batch_survives_libreoffice(tmp_path, kind):
    path = tmp_path / f"batch.{kind}"
    data = render_batch(OFFERS, kind, read_options(labels=["pos", "neg"]))
    path.write_bytes(with_suggestions_copied(data, kind))
    # UTF-8, with dates and other special numbers detected as Excel does.
    options = ["--infilter=CSV:44,34,76,1,,1033,false,true"] if kind == "csv" else []
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", *options, "--convert-to", "xlsx", "--outdir"]
    subprocess.run([*command, tmp_path / "saved", path], check=True, capture_output=True)
    answers = answers_in("batch.xlsx", (tmp_path / "saved/batch.xlsx").read_bytes())
    assert [(each.id, each.text, each.label) for each in answers] == [
        (offer.item.id, offer.item.text, "pos") for offer in OFFERS
    ]
