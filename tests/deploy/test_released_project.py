"""A stopped project that the first release made, with ledger format 1, opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.desk import Desk
from tests.support.service import command

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"
# That release let a time in 2099 void a correction, and gave one text two labels.
MENDED = {"59": "bug", "twin": "billing"}


def records(text):
    return [json.loads(line) for line in text.splitlines()]


EXPORT = [
    one | {"label": MENDED.get(one["id"], one["label"])}
    for one in records((RELEASED / "export.jsonl").read_text(encoding="utf-8"))
]
LABELS = {one["id"]: one["label"] for one in EXPORT}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RELEASED / "tickets", tmp_path / "tickets")


def rows(folder, sql):
    with closing(sqlite3.connect(folder / "state" / "ledger.sqlite3")) as ledger:
        return ledger.execute(sql).fetchall()


def test_it_can_be_read_and_backed_up_before_the_daemon_has_run(folder, tmp_path):
    status = json.loads(command("status", folder, "--json").stdout)
    predictions = records(command("predict", folder).stdout)
    command("backup", folder, tmp_path / "copy")

    assert records(command("export", folder).stdout) == EXPORT
    assert (status["state"], status["labelled"], status["rejected"]) == ("stopped", 22, 1)
    assert predictions == records((RELEASED / "predictions.jsonl").read_text(encoding="utf-8"))
    for project in (folder, tmp_path / "copy"):
        assert rows(project, "PRAGMA user_version") == [(1,)]


def test_the_migration_keeps_everything_and_rereading_changes_nothing(folder):
    kept = [
        *(f"SELECT * FROM {table}" for table in ("items", "contents", "outside", "events")),
        "SELECT seq, item, annotator, kind, label, source FROM annotations",
    ]
    before = [rows(folder, sql) for sql in kept]

    desk = Desk.at(folder)
    shutil.copy(desk.labelled / "first.jsonl", desk.labelled / "copy.jsonl")
    desk.look()

    assert [rows(folder, sql) for sql in kept] == before
    assert desk.labels() == LABELS
    assert desk.ledger.progress.state().segment == 0
    desk.send({"text": "refund\xa0invoice ticket 58", "label": "billing"})
    assert desk.labels() == LABELS | {"58": "billing"}
    desk.close()


def test_the_daemon_brings_its_model_up_to_date_and_goes_on(make_service):
    service = make_service(None)
    shutil.copytree(RELEASED / "tickets", service.folder, dirs_exist_ok=True)
    service.configure(name="tickets", stopping={"budget": 30})

    service.start().until(lambda status: not status["model_behind"])
    assert (service.next_event("stop")["labelled"], service.export()) == (20, LABELS)
    command("resume", service.folder)

    assert len(service.next_event("batch")["items"]) == 8
