"""Batches that were filled in and saved where they were found."""

import csv
import json
import os
import shutil
import time

import openpyxl
import pytest

from aldaemon.records import Offer
from aldaemon.reporting.status import read_status
from aldaemon.service.intake import folder_inbox, unread_answers
from tests.support.desk import set_state
from tests.support.service import write_jsonl

KINDS = ["csv", "xlsx", "jsonl"]


@pytest.fixture
def send_batch(make_desk, monkeypatch):
    monkeypatch.setattr(folder_inbox, "SETTLE_SECONDS", 0)

    def send(extra=None, **settings):
        items = [
            {"id": f"i{n}", "text": f"Ada met Bo {n} times", **(extra or {})} for n in range(3)
        ]
        desk = make_desk(items, files={"batch_formats": ["csv", "xlsx"]}, **settings)
        set_state(desk.ledger, round=1)
        with desk.ledger.transaction():
            stored = desk.ledger.items.at_rows(range(3))
            desk.publish(1, [(one, Offer(one.item, 1)) for one in stored])
        outbox = desk.folder_outbox()
        outbox.step()
        outbox.finish()
        return desk

    return send


def save(desk, kind, answer, field="label", delimiter=","):
    """Save the batch again, with this answer for its first item."""
    path = desk.project.batches / f"batch-000001.{kind}"
    if kind == "jsonl":
        first, *rest = map(json.loads, path.read_text().splitlines())
        write_jsonl(path, [first | {field: answer} if answer else first, *rest])
    elif kind == "xlsx":
        book = openpyxl.load_workbook(path)
        column = [cell.value for cell in book.active[1]].index(field) + 1
        book.active.cell(2, column, answer)
        book.save(path)
    else:
        rows = list(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))
        rows[1][rows[0].index(field)] = answer
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def notes(desk):
    return [
        note
        for note in read_status(desk.project, unread_answers.unread_answer_notes).notes
        if "batches/" in note
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_a_filled_in_batch_is_pointed_out_until_its_answers_are_stored(send_batch, kind):
    desk = send_batch()
    path = save(desk, kind, "Bug", delimiter=";")

    (note,) = notes(desk)
    assert f"batches/{path.name} holds answers" in note
    assert "Move it to labelled/" in note

    desk.send({"id": "i0", "label": "billing"})
    assert notes(desk) == [note]
    desk.send({"id": "i1", "label": "bug"}, {"id": "i0", "label": "bug"})
    desk.send({"id": "i0", "label": "billing"})
    assert notes(desk) == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_that_was_only_saved_is_not(send_batch, kind):
    desk = send_batch()
    save(desk, kind, None)

    assert notes(desk) == []


def test_a_pools_own_labels_are_no_answers(send_batch):
    assert notes(send_batch({"label": "bug"})) == []


@pytest.mark.parametrize(
    ("task", "field", "answer"),
    [
        ("single-label", "skip", "x"),
        ("multi-label", "labels", "b; a"),
        ("spans", "spans", "PER: Bo; PER: Ada"),
    ],
)
def test_every_kind_of_answer_counts_also_under_another_name(send_batch, task, field, answer):
    desk = send_batch(task=task)
    path = save(desk, "csv", answer, field).rename(desk.project.batches / "ana.csv")
    assert "batches/ana.csv" in notes(desk)[0]

    shutil.copy(path, desk.labelled / "monday.csv")
    desk.look()

    assert notes(desk) == []


def test_a_copy_that_was_handed_in_and_rejected_need_not_be_moved(send_batch):
    desk = send_batch(labels=["bug", "billing"])
    path = save(desk, "csv", "weather")
    assert notes(desk)

    shutil.copy(path, desk.labelled)

    assert notes(desk) == []


@pytest.mark.parametrize("is_open", [True, False])
def test_among_thousands_of_batches_few_are_read(send_batch, monkeypatch, is_open):
    desk = send_batch()
    blank = (desk.project.batches / "batch-000001.csv").read_bytes()
    path, now = save(desk, "csv", "bug"), time.time()
    if not is_open:
        desk.ledger.outstanding.expire(now)
        os.utime(path, (now + 30, now + 30))
    for number in range(2, 2000):
        later = path.with_name(f"batch-{number:06d}.csv")
        later.write_bytes(blank)
        os.utime(later, (now + 60 * number,) * 2)
    read, check = [], unread_answers._missing_from_ledger
    monkeypatch.setattr(
        unread_answers, "_missing_from_ledger", lambda *args: read.append(1) or check(*args)
    )

    assert path.name in notes(desk)[0]
    assert len(read) < 10
