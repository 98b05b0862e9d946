"""`aldaemon backup`, and going on from what it wrote."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from aldaemon import load_model
from aldaemon.config.project import Project
from aldaemon.ledger import Ledger, backup
from aldaemon.service.commands import requests
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus


def back_up(folder, destination):
    result = command("backup", folder, destination)
    assert result.exit_code == 0, result.stderr
    return result


def restore(copy, folder):
    shutil.rmtree(folder)
    shutil.copytree(copy, folder)


def names_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_a_restored_project_goes_on_exactly_as_the_original_did(make_service, tmp_path):
    items, truth = corpus(1100, noise=0.2)
    service = make_service(items, stopping={"budget": 60}).start()
    first = service.next_event()
    answers = [{"id": item["id"], "label": truth[item["id"]]} for item in first["items"]]
    write_jsonl(service.labelled / "first.jsonl", answers)
    service.answer(service.next_event(), truth)
    other = {"bug": "billing", "billing": "bug"}[answers[0]["label"]]
    third = service.next_event()
    service.send({"id": answers[0]["id"], "label": other})
    service.answer(third, truth)
    batch = service.next_event()

    result = back_up(service.folder, tmp_path / "copy")

    assert result.stdout == f"Wrote {tmp_path / 'copy'}, which has 30 labels and is at round 4.\n"
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    assert load_model(tmp_path / "copy").round == 4
    assert all(name.endswith("-model") for name in names_in(Project(tmp_path / "copy").artifacts))

    def finish():
        service.seq = batch["seq"]
        service.answer(batch, truth)
        service.run_to_stop(truth)
        return service.events(), service.status()["history"], service.export()

    original = finish()
    service.stop()
    restore(tmp_path / "copy", service.folder)
    service.start()
    assert finish() == original
    assert original[2][answers[0]["id"]] == other


def test_a_restored_project_moves_past_a_redis_that_is_ahead(make_service, make_redis, tmp_path):
    items, truth = corpus(100)
    service = make_service(items, redis={"url": make_redis().url}).start()
    service.answer(service.next_event(), truth)
    batch = service.next_event()
    back_up(service.folder, tmp_path / "copy")
    kept = service.export()
    for _ in range(2):
        service.answer(batch, truth)
        batch = service.next_event()
    service.stop()
    before, later = service.events(), service.export()
    restore(tmp_path / "copy", service.folder)

    # A reader that has seen everything answers nothing until a new batch comes.
    batch = service.start().next_event()

    assert service.events() == [*before, batch]
    assert batch["seq"] == before[-1]["seq"] + 1
    assert service.export() == kept
    assert not {item["id"] for item in batch["items"]} & set(kept)
    service.answer(batch, truth)
    assert service.next_event()["round"] == batch["round"] + 1
    lost = [{"id": item_id, "label": label} for item_id, label in later.items()]
    write_jsonl(service.labelled / "recovered.jsonl", lost)
    service.wait(lambda: later.items() <= service.export().items(), "the recovered labels")


def test_a_backup_holds_one_moment_though_the_daemon_goes_on(make_desk, tmp_path, monkeypatch):
    desk = make_desk(corpus(4)[0])
    desk.write("answers.jsonl", [{"id": "item-0", "label": "bug"}])
    for _ in range(3):
        requests.leave(desk.project, requests.Resume())
    *done, waiting = sorted(desk.project.requests.iterdir())
    copy_models = backup._Copying._copy_models

    def open_after_two_requests(path):
        desk.ledger.facts.last_request = done[-1].name
        for request in done:
            request.unlink()
        return Ledger(path)

    def go_on_meanwhile(*arguments):
        desk.send({"id": "item-1", "label": "billing"})
        desk.write("answers.jsonl", [{"id": "item-0", "label": "billing"}])
        for name in ("batch-000001.jsonl", "stop.json"):
            (desk.project.batches / name).write_text("{}\n")
        copy_models(*arguments)

    monkeypatch.setattr(backup, "ledger_if_any", open_after_two_requests)
    monkeypatch.setattr(backup._Copying, "_copy_models", go_on_meanwhile)
    back_up(desk.project.root, tmp_path / "copy")
    desk.close()
    restore(tmp_path / "copy", desk.project.root)
    desk.open()

    assert desk.labels() == {"item-0": "bug"}
    desk.look()
    assert desk.labels() == {"item-0": "billing"}
    assert names_in(desk.project.batches) == set()
    assert names_in(desk.project.requests) == {waiting.name}


def test_files_outside_the_project_are_named_and_links_are_not_followed(make_desk, tmp_path):
    pool = write_jsonl(tmp_path / "pool.jsonl", corpus(4)[0])
    token = tmp_path / "token"
    token.write_text("secret")
    desk = make_desk(None, pool=str(pool), http={"token_file": str(token)})
    (desk.labelled / "link.jsonl").symlink_to(token)
    (desk.labelled / "linked").symlink_to(tmp_path)
    os.mkfifo(desk.labelled / "pipe.jsonl")
    (desk.labelled / "ann").mkdir()
    desk.write("ann/answers.jsonl", [{"id": "item-0", "label": "bug"}])

    result = back_up(desk.project.root, tmp_path / "copy")

    assert result.stderr.splitlines() == [
        f"Not copied: {desk.labelled}/link.jsonl: it is a link or a special file",
        f"Not copied: {desk.labelled}/pipe.jsonl: it is a link or a special file",
        f"Not copied: {pool} (pool) is outside the project; the ledger holds its items",
        f"Not copied: {token} (http.token_file) is outside the project; keep a copy of it too",
    ]
    assert names_in(tmp_path / "copy") == {
        "aldaemon.toml",
        "labelled/ann/answers.jsonl",
        "state/ledger.sqlite3",
    }
    desk.close()
    pool.unlink()
    restore(tmp_path / "copy", desk.project.root)
    desk.open()
    assert (desk.ledger.items.pool_size(), desk.labels()) == (4, {"item-0": "bug"})


def test_a_project_that_never_ran_keeps_its_pool_and_waiting_items(make_service, tmp_path):
    service = make_service(corpus(4)[0])
    more = write_jsonl(tmp_path / "more.jsonl", corpus(2, prefix="more")[0])
    command("add", service.folder, more)
    back_up(service.folder, tmp_path / "copy")
    assert names_in(tmp_path / "copy") == names_in(service.folder)
    assert len(names_in(tmp_path / "copy")) == 4


def test_a_connectors_note_of_answered_tasks_is_kept(make_desk, tmp_path):
    desk = make_desk(corpus(4)[0])
    desk.project.tool_answers.write_text('{"doccano 1": []}')
    back_up(desk.project.root, tmp_path / "copy")
    assert Project(tmp_path / "copy").tool_answers.read_text() == '{"doccano 1": []}'


def test_a_broken_config_does_not_keep_the_labels_from_being_saved(make_desk, tmp_path):
    desk = make_desk(corpus(4)[0])
    desk.send({"id": "item-0", "label": "bug"})
    desk.project.config.write_text("name = ")
    result = back_up(desk.project.root, tmp_path / "copy")
    assert "is not valid" in result.stderr
    assert "1 labels" in result.stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "exists already"), ("no/copy", "there is no folder"), ("project-0/copy", "inside")],
)
def test_a_bad_destination_is_refused(make_service, tmp_path, name, cause):
    result = command("backup", make_service([]).folder, tmp_path / name)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_a_damaged_ledger_leaves_no_backup(make_desk, tmp_path):
    desk = make_desk(corpus(4)[0])
    desk.close()
    with closing(sqlite3.connect(desk.project.ledger)) as ledger:
        [(page,)] = ledger.execute("SELECT rootpage FROM sqlite_master WHERE name = 'items'")
        [(size,)] = ledger.execute("PRAGMA page_size")
    with desk.project.ledger.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    (tmp_path / "backups").mkdir()

    result = command("backup", desk.project.root, tmp_path / "backups/copy")

    assert result.exit_code == 1
    assert "ledger" in result.stderr
    assert list((tmp_path / "backups").iterdir()) == []
