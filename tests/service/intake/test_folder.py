"""Files in labelled/, written in every way that people and programs write them."""

import os

import pytest

from tests.support.texts import corpus

ITEMS = corpus(20)[0]


def answer(number, label):
    return {"id": f"item-{number}", "label": label}


@pytest.fixture
def desk(make_desk, monkeypatch):
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 1000)
    return make_desk(ITEMS)


@pytest.fixture
def settle(desk, monkeypatch):
    def settle():
        with monkeypatch.context() as patch:
            patch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 0)
            desk.look()

    return settle


def test_half_a_line_is_neither_taken_nor_rejected(desk):
    desk.write("a.csv", "id,label\nitem-0,bug\nitem-1,bil")
    desk.write("b.jsonl", '{"id": "item-2", "label": "bug"}\n{"id": "item-3", "la')
    desk.write("c.json", '[{"id": "item-4", "label": "bug"}, {"id"')
    assert (desk.labels(), desk.rejected()) == ({"item-0": "bug", "item-2": "bug"}, [])

    desk.write("a.csv", "ling\n", "a")
    desk.write("b.jsonl", 'bel": "bug"}\n', "a")
    desk.write("c.json", ': "item-5", "label": "bug"}]', "a")

    assert desk.labels() == {f"item-{n}": "billing" if n == 1 else "bug" for n in range(6)}


def test_a_last_line_without_a_newline_counts_once_the_file_is_still(desk, settle):
    desk.write("a.tsv", "id\tlabel\nitem-0\tbug")
    desk.write("b.jsonl", '{"id": "item-1", "label": "a"}\n{"id": "item-2", "label": "a"}')
    settle()
    assert desk.labels() == {"item-0": "bug", "item-1": "a", "item-2": "a"}

    desk.send(answer(2, "b"))
    desk.write("b.jsonl", '\n{"id": "item-3", "label": "a"}\n', "a")

    assert desk.labels() == {"item-0": "bug", "item-1": "a", "item-2": "b", "item-3": "a"}


def test_a_rewritten_file_goes_a_b_a(desk):
    for label in "aba":
        desk.write("a.jsonl", [answer(0, label), answer(1, "x")])
        assert desk.labels()["item-0"] == label


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_unchanged_records_undo_no_correction(desk, name):
    def lines(*numbers):
        if name.endswith("csv"):
            return "".join(f"item-{n},a\n" for n in numbers)
        return [answer(n, "a") for n in numbers]

    def start(*numbers):
        desk.write(name, "id,label\n" if name.endswith("csv") else "")
        desk.write(name, lines(*numbers), "a")

    start(0, 1, 2)
    desk.send(answer(0, "b"), answer(2, "b"))
    start(0)
    desk.write(name, lines(1, 2, 3), "a")
    start(3, 2, 1, 0)
    desk.restart()
    (desk.labelled / "done").mkdir()
    (desk.labelled / name).rename(desk.labelled / "done" / name)
    desk.look()

    assert desk.labels() == {"item-0": "b", "item-1": "a", "item-2": "b", "item-3": "a"}


def test_the_same_answer_in_a_new_file_is_a_new_answer(desk):
    for number, label in enumerate("aba"):
        desk.write(f"{number}.jsonl", [answer(0, label)])

    assert desk.labels() == {"item-0": "a"}


def test_files_that_wait_are_read_oldest_first(desk):
    for name, label, modified in (("z.jsonl", "old", 1000), ("a.jsonl", "new", 2000)):
        (desk.labelled / name).write_text(f'{{"id": "item-0", "label": "{label}"}}\n')
        os.utime(desk.labelled / name, (modified, modified))
    desk.look()

    assert desk.labels() == {"item-0": "new"}


def test_a_bad_record_is_rejected_alone_and_its_mending_is_taken_up(desk):
    desk.write("a.jsonl", [answer(0, "a")])
    desk.write("a.jsonl", '{"id": "item-1", "label": }\n', "a")
    desk.write("a.jsonl", [answer(2, "a"), answer(99, "a")], "a")
    assert desk.labels().keys() == {"item-0", "item-2"}
    assert [where[:2] for where in desk.rejected()] == [("labelled/a.jsonl", n) for n in (2, 4)]

    desk.restart()
    assert len(desk.ledger.events.after(0)) == 2
    desk.write("a.jsonl", [answer(n, "a") for n in range(4)])

    assert (len(desk.labels()), desk.rejected()) == (4, [])


def test_a_deleted_file_keeps_its_labels_and_loses_its_rejections(desk):
    desk.write("a.jsonl", [answer(0, "a"), answer(99, "a")])
    (desk.labelled / "a.jsonl").unlink()
    desk.labelled.rmdir()
    desk.look()
    desk.write("b.jsonl", [answer(1, "a")])

    assert (desk.labels().keys(), desk.rejected()) == ({"item-0", "item-1"}, [])


def test_files_that_cannot_be_read_are_named_and_editors_litter_is_not(desk, settle, tmp_path):
    (secret := tmp_path / "secret.jsonl").write_text("private\n")
    (desk.labelled / "link.jsonl").symlink_to(secret)
    os.mkfifo(desk.labelled / "pipe.jsonl")
    with (desk.labelled / "huge.jsonl").open("wb") as file:
        file.truncate(2**34)
    for name in ("labels.docx", ".a.jsonl.swp", "a.jsonl~", "~$a.xlsx"):
        desk.write(name, "private\n")
    settle()

    causes = {source.removeprefix("labelled/"): cause for source, _, cause in desk.rejected()}
    assert causes.keys() == {"link.jsonl", "pipe.jsonl", "huge.jsonl", "labels.docx"}
    assert "larger than the limit" in causes["huge.jsonl"]
    assert not any("private" in refused.record for refused in desk.ledger.rejections.newest())
