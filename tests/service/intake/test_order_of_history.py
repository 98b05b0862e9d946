"""An item's label follows the order in which people answered, whatever is read again or late."""

import json
import os
import shutil
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest

from aldaemon.client import Client
from tests.support.desk import Desk
from tests.support.service import command, write_jsonl

POOL = [{"id": str(number), "text": f"ticket {number}"} for number in range(20)]


@pytest.fixture
def desk(make_desk, monkeypatch):
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 0)
    return make_desk(POOL)


@pytest.fixture
def settle(desk, monkeypatch):
    def look(after):
        monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", after)
        desk.look()

    return look


def table(rows):
    """From "1a 2b" to a CSV file in which item 1 has the label a, and item 2 the label b."""
    return "id,label\n" + "".join(f"{row[:-1]},{row[-1]}\n" for row in rows.split())


def labels(desk):
    return " ".join(f"{item}{label}" for item, label in desk.labels().items())


@pytest.mark.parametrize("ahead", [timedelta(hours=2), timedelta(days=30_000)])
@pytest.mark.parametrize("route", ["file", "stream"])
def test_a_time_in_the_future_voids_no_correction(desk, ahead, route):
    at = (datetime.now(UTC) + ahead).replace(tzinfo=None).isoformat()
    first = [{"id": item, "label": "a", "at": at} for item in "12"]
    for name, records in (
        ("first", first),
        ("second", [{"id": "1", "label": "b"}, {"id": "2", "retract": True}]),
        ("first again", first[::-1]),
    ):
        desk.write(f"{name}.jsonl", records) if route == "file" else desk.send(*records)

    assert labels(desk) == "1b"


@pytest.mark.parametrize("route", ["file", "stream"])
def test_a_time_that_was_in_the_future_voids_no_correction_once_it_has_come(
    desk, monkeypatch, route
):
    start = time.time()
    read, waiting = ({"id": item, "label": "a", "at": start + 3600} for item in "12")
    desk.send(read)
    entries = []
    for number, records in enumerate([[waiting], [{"id": item, "label": "b"} for item in "12"]]):
        if route == "file":
            write_jsonl(desk.labelled / f"{number}.jsonl", records)
        else:
            entries.append((b"%d-%d" % (1000 * start, number), json.dumps(records).encode()))

    monkeypatch.setattr("time.time", lambda: start + 7200)
    desk.look() if route == "file" else desk.stream.store(entries, waiting_since=0)
    assert labels(desk) == "1b 2b"
    desk.write("again.jsonl", [read]) if route == "file" else desk.send(read)
    assert labels(desk) == "1b 2b"


def test_times_from_one_fast_clock_still_order_its_answers(desk):
    desk.send(
        *(
            {"id": "1", "label": label, "at": at}
            for label, at in [("b", "2099-01-02"), ("a", "2099-01-01")]
        )
    )

    assert labels(desk) == "1b"


def test_a_clock_that_is_set_back_voids_no_correction(desk):
    desk.send({"id": "1", "label": "a"}, {"id": "2", "label": "a"})
    for change in (
        "annotations SET at = at + 3600",
        "facts SET value = CAST(CAST(value + 3600 AS TEXT) AS BLOB) WHERE name = 'last_arrival'",
    ):
        desk.ledger._db.execute(f"UPDATE {change}")
    desk.restart()
    desk.write("fix.csv", table("1b"))
    desk.send({"id": "2", "label": "b"})

    assert labels(desk) == "1b 2b"


@pytest.mark.parametrize(
    ("files", "expected", "doubts"),
    [
        # An older version, under its own name or another, and perhaps edited since.
        ("ana: 1a 2a | ana: 1b 2a 3a | ana: 1a 2a", "1b 2a 3a", 1),
        ("ana: 1a | ana: 1b 3a | ana: 1a", "1b 3a", 1),
        ("ana: 1a 2a | ana: 1b 2a 3a | ana: 1a 2a | ana: 1a 2a 4a", "1b 2a 3a 4a", 1),
        ("ana: 1a 2a | ana: 1b 2a 3a | ana: 1a 2a | ana: 1b 2a 3a", "1b 2a 3a", 0),
        ("ana: 1a 2a | ana: 1b 2a 3a | copy: 1a 2a", "1b 2a 3a", 1),
        ("ana: 1a 2a | ana: 1b 2a | copy: 2a 1a", "1b 2a", 0),
        # Cumulative exports.
        ("mon: 1a 2a | fix: 1b | tue: 1a 2a 3b", "1b 2a 3b", 0),
        ("mon: 1a 2a | fix: 1b 2b | tue: 3b 2a 1a", "1b 2b 3b", 0),
        ("mon: 1a 2a | tue: 1a 2a 3a | fix: 3b | wed: 1a 2a 3a 4a", "1a 2a 3b 4a", 0),
        ("mon: 1a 2a | fix: 1b | tue: 1a 2c 3a", "1b 2c 3a", 1),
        ("mon: 1a 2a | tue: 1b 2a 3a | late: 1a 2a", "1b 2a 3a", 0),
        ("all: 1a 2a 3a 4a 5a 6a | fix: 1b | part: 1a 2a", "1b 2a 3a 4a 5a 6a", 1),
        # Changes of mind.
        ("one: 1a | two: 1b | three: 1a", "1a", 0),
        ("ana: 1a 2a | ana: 1b 2a 3a | ana: 1a 2a 3a", "1a 2a 3a", 0),
        ("mon: 1a 2a | tue: 1b 2a 3a | wed: 1a 2a 3a 4a", "1a 2a 3a 4a", 0),
        ("mon: 1a 2a | fix: 1b | fix: 1a", "1a 2a", 0),
        ("mon: 1a 2a | fix: 1b | more: 1a 3a", "1a 2a 3a", 0),
        ("fix: 1a 2a | fix: 1b 3a | fix: 1a 4a", "1a 2a 3a 4a", 0),
        ("all: 1a 2a 3a 4a | fix: 1b 2b | undo: 1a 2a", "1a 2a 3a 4a", 0),
    ],
)
@pytest.mark.parametrize("seconds", [0, 1000], ids=["renamed into place", "written in place"])
def test_rows_that_are_only_repeated_undo_nothing(desk, settle, files, expected, doubts, seconds):
    for file in files.split(" | "):
        name, rows = file.split(": ")
        settle(after=seconds)
        desk.write(f"{name}.csv", table(rows))
        settle(after=0)

    for _ in range(2):
        assert (labels(desk), len(desk.rejected())) == (expected, doubts)
        desk.restart()


def test_a_repeated_row_does_not_break_a_tie_anew(desk):
    rows = [{"id": item, "label": "a", "annotator": "ana"} for item in "123"]
    desk.write("mon.jsonl", rows[:2])
    desk.send({"id": "1", "label": "b", "annotator": "bo"})
    desk.write("tue.jsonl", rows)

    assert labels(desk) == "1b 2a 3a"


def test_the_start_of_a_copy_is_not_taken_for_a_change_of_mind(desk, monkeypatch):
    desk.write("mon.csv", table("1a 2a"))
    desk.write("fix.csv", table("1b"))
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 1000)
    desk.write("tue.csv", table("1a"))
    desk.write("tue.csv", "2,a\n3,a\n", "a")

    assert (labels(desk), desk.rejected()) == ("1b 2a 3a", [])


def test_nor_is_the_start_of_an_export_that_has_its_new_rows_first(desk, settle):
    desk.write("mon.csv", table("1a 2a 3a"))
    desk.write("fix.csv", table("1b 2b"))
    settle(after=1000)
    desk.write("tue.csv", table("4a 1a"))
    desk.write("tue.csv", "2,a\n3,a\n", "a")
    settle(after=0)

    assert (labels(desk), desk.rejected()) == ("1b 2b 3a 4a", [])


def test_a_file_that_arrives_late_counts_from_when_it_was_written(desk, tmp_path):
    (late := tmp_path / "late.csv").write_text(table("1a 2a"))
    os.utime(late, (time.time() - 600,) * 2)
    desk.send({"id": "1", "label": "b"})
    shutil.copy2(late, desk.labelled)
    desk.look()

    for _ in range(2):
        assert labels(desk) == "1b 2a"
        assert ["which therefore stands" in cause for *_, cause in desk.rejected()] == [True]
        desk.restart()


def test_answers_that_waited_in_several_places_keep_their_order(desk):
    desk.close()
    desk.open()
    start = time.time() - 100
    for item, written in (("1", start), ("2", start + 20)):
        (path := desk.labelled / f"{item}.csv").write_text(table(f"{item}f"))
        os.utime(path, (written, written))
    desk.look()
    entry = json.dumps([{"id": item, "label": "s"} for item in "12"]).encode()
    desk.stream.store([(b"%d-0" % (1000 * (start + 10)), entry)], waiting_since=0)

    assert labels(desk) == "1s 2f"


def test_entries_that_waited_keep_their_order_from_one_fetch_to_the_next(desk):
    moment = 1000 * (time.time() - 100)
    for number, records in enumerate(
        [[{"id": "1", "label": "a"}] * 3, [{"id": "1", "label": "b"}]]
    ):
        entry = (b"%d-%d" % (moment, number), json.dumps(records).encode())
        desk.stream.store([entry], waiting_since=0)

    assert labels(desk) == "1b"


def test_entries_that_wait_for_a_busy_daemon_undo_no_later_file(make_service):
    service = make_service(POOL).start()
    service.next_event("batch")
    with Client.for_project(service.folder) as client:
        service.process.send_signal(signal.SIGSTOP)
        client.send([{"id": "1", "label": "a"}, {"id": "2", "label": "a"}])
        (service.labelled / "fix.csv").write_text(table("1b"))
        time.sleep(2)
        service.process.send_signal(signal.SIGCONT)
    service.until(lambda status: status["labelled"] == 2)

    assert service.export() == {"1": "b", "2": "a"}


@pytest.mark.parametrize("recipe", ["--history", "export", "files"])
def test_the_manuals_ways_to_restore_give_the_labels_that_the_project_had(desk, tmp_path, recipe):
    def said(*answers):
        return [
            {"annotator": who, "id": item, **({"label": label} if label else {"retract": True})}
            for who, item, label in answers
        ]

    desk.write("a.jsonl", said(("ana", "1", "a"), ("bo", "1", "a"), ("ana", "2", "a")))
    command("backup", desk.project.root, copy := tmp_path / "copy")
    desk.write("z.jsonl", said(("ana", "5", "a")))
    time.sleep(0.02)  # a file's time is no finer
    desk.write(
        "b.jsonl", said(("ana", "1", "b"), ("bo", "1", "b"), ("ana", "2", ""), ("ana", "5", "b"))
    )

    if recipe == "files":
        shutil.copytree(desk.labelled, copy / "labelled", dirs_exist_ok=True)
    else:
        flags = [recipe] if recipe == "--history" else []
        command("export", desk.project.root, *flags, "-o", copy / "labelled" / "recovered.jsonl")
    restored = Desk.at(copy)
    restored.look()

    assert (labels(restored), restored.rejected()) == ("1b 5b", [])
    restored.send(*said(("ana", "5", "")))
    assert labels(restored) == "1b"
    restored.close()


def test_a_change_of_mind_that_is_appended_to_a_log_is_never_dropped_in_silence(desk):
    desk.write("log.jsonl", [{"id": "9", "label": "a"}])
    desk.write("first.csv", table("0a 1a"))
    desk.send(*({"id": item, "label": "b"} for item in "01"))
    desk.write("log.jsonl", [{"id": item, "label": "a"} for item in "01"], mode="a")

    assert labels(desk) == "0b 1b 9a"
    assert [where[:2] for where in desk.rejected()] == [("labelled/log.jsonl", n) for n in (2, 3)]
