"""Faults at exact moments that the random runs seldom hit, each staged in a test of its own."""

import errno
import json
import os
import time
from types import SimpleNamespace

import pytest

from aldaemon.events import Resumed
from aldaemon.records import Rejection
from tests.support.desk import set_state
from tests.support.texts import corpus

ITEMS = corpus(20)[0]


def answer(number, label):
    return {"id": f"item-{number}", "label": label}


@pytest.fixture
def desk(make_desk, monkeypatch):
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 0)
    return make_desk(ITEMS, labels=["a", "b"], redis={"keep_events": 10})


def emit(desk, count):
    with desk.ledger.transaction():
        for _ in range(count):
            desk.ledger.events.emit(Resumed(round=0, cause="resume"))


def delivered(desk, redis):
    return [
        json.loads(fields[b"json"])["seq"] for _, fields in redis.xrange(desk.files.keys.events)
    ]


def test_a_rejected_record_that_is_accepted_later_keeps_its_time(desk):
    desk.write("f.jsonl", [answer(0, "c"), answer(1, "c"), answer(1, "a"), answer(2, "a")])
    desk.write("f.jsonl", [answer(2, "c")], "a")
    desk.send(answer(0, "b"), answer(1, "b"), answer(3, "c"), answer(3, "a"))

    desk.files.configure(labels=["a", "b", "c"])
    desk.restart()

    assert desk.labels() == {"item-0": "b", "item-1": "b", "item-2": "c", "item-3": "a"}
    assert desk.rejected() == []


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("log.csv", "id,label\nitem-0,a\n", "item-1,a\n"),
        ("log.jsonl", json.dumps(answer(0, "a")) + "\n", json.dumps(answer(1, "a")) + "\n"),
    ],
)
def test_a_file_that_grew_just_before_it_was_renamed_undoes_nothing(desk, name, first, second):
    desk.write(name, first)
    desk.send(answer(0, "b"))

    with (desk.labelled / name).open("a") as file:
        file.write(second)
    os.utime(desk.labelled / name, (2e9, 2e9))
    (desk.labelled / name).rename(desk.labelled / f"old-{name}")
    desk.look()

    assert desk.labels() == {"item-0": "b", "item-1": "a"}


def test_a_copy_of_a_file_undoes_nothing(desk):
    desk.write("f.jsonl", [answer(0, "a"), answer(1, "a")])
    desk.send(answer(0, "b"))

    for name in ("f (1).jsonl", "f (2).jsonl"):
        desk.write(name, "")
        desk.write(name, (desk.labelled / "f.jsonl").read_text())
        desk.restart()
    desk.write(name, [answer(1, "b")], "a")

    assert desk.labels() == {"item-0": "b", "item-1": "b"}


def test_a_file_too_large_for_memory_reads_as_a_small_one(desk, monkeypatch):
    monkeypatch.setattr("aldaemon.service.intake.file_contents._MOST_IN_MEMORY", 10)
    monkeypatch.setattr("aldaemon.service.intake.file_changes._MOST_KEYS_IN_MEMORY", 3)
    monkeypatch.setattr("aldaemon.service.intake.storing.MOST_PARTS", 2)
    records = [answer(number, "a") for number in range(20)]
    desk.write("f.jsonl", records)
    desk.send(answer(0, "b"), answer(1, "b"))

    desk.write("f.jsonl", [answer(2, "b"), *records[:2], *records[3:], answer(1, "a")])
    desk.send(answer(1, "b"), answer(2, "a"))
    desk.write("f.jsonl", [*records[:2], answer(2, "b"), answer(1, "a")])

    assert [item for item, label in desk.labels().items() if label == "b"] == ["item-0", "item-1"]
    assert desk.ledger.labels.last_seq() == 26
    assert not list(desk.project.state.glob(".*"))


@pytest.mark.parametrize("call", ["scandir", "open"])
def test_what_cannot_be_read_for_a_while_holds_up_nothing_else(desk, monkeypatch, call):
    real = getattr(os, call)

    def failing(path, *more):
        if "locked" in str(path).removeprefix(str(desk.labelled)):
            raise OSError(errno.EIO, "Input/output error")
        return real(path, *more)

    (desk.labelled / "locked").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os, call, failing)
        desk.write("locked/f.jsonl", [answer(0, "a")])
        desk.write("g.jsonl", [answer(1, "a")])
        assert "item-1" in desk.labels()
        assert desk.rejected()[0][0].startswith("labelled/locked")
    desk.look()

    assert (len(desk.labels()), desk.rejected()) == (2, [])


@pytest.mark.parametrize("order", [("ann", "txt"), ("txt", "ann")])
def test_the_two_files_of_a_brat_document_may_come_in_either_order(make_desk, monkeypatch, order):
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 0)
    desk = make_desk(ITEMS, task="spans")

    for kind in order:
        desk.write(f"d.{kind}", {"ann": "T1\tplace 3 7\tOslo\n", "txt": "in Oslo"}[kind])

    assert (len(desk.labels()), desk.rejected()) == (1, [])


def test_a_flush_during_a_delivery_leaves_no_gap(desk, make_redis, monkeypatch):
    redis = make_redis().client
    outbox = desk.stream_outbox(redis)
    emit(desk, 2)
    outbox.step()
    emit(desk, 1)

    pipeline = redis.pipeline
    with monkeypatch.context() as patch:
        patch.setattr(redis, "pipeline", lambda **how: redis.flushall() and pipeline(**how))
        outbox.step()
    outbox.step()

    assert delivered(desk, redis) == [1, 2, 3]


def test_a_crash_after_a_delivery_repeats_no_event_under_a_new_number(desk, make_redis):
    redis = make_redis().client
    emit(desk, 25)
    desk.stream_outbox(redis).step()
    with desk.ledger.transaction():
        desk.ledger.events.mark_delivered("stream", 0)

    outbox = desk.stream_outbox(redis)
    for _ in range(3):
        outbox.step()

    assert delivered(desk, redis) == list(range(16, 26))


def test_a_flood_that_lasts_hours_makes_few_events(desk, monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), time=time.time, monotonic=lambda: clock.now)
    monkeypatch.setattr("aldaemon.service.rejections.time", clock)
    desk.ledger._db.execute("PRAGMA synchronous = OFF")

    for second in range(2 * 3600):
        clock.now += 1
        with desk.ledger.transaction():
            desk.intake.rejections.add("stream", [Rejection(second, "bad")])
        desk.intake.rejections.summarise()

    assert 100 < desk.ledger.events.last_seq() < 120


def test_files_of_a_ledger_that_is_gone_are_taken_out_of_batches(desk):
    batches = desk.project.batches
    for name in ("stop.json", "batch-000001.jsonl", "batch-000002.jsonl", "batch-000002.xlsx"):
        (batches / name).touch()
    set_state(desk.ledger, round=1)

    desk.folder_outbox().step()

    assert {path.name for path in batches.iterdir()} == {"batch-000001.jsonl", "earlier"}
    assert len(list(batches.glob("earlier/*/batch-000002.*"))) == 2


@pytest.mark.parametrize("damaged", ["model", "artifact"])
def test_a_stopped_projects_model_outlives_damage_to_one_file(desk, damaged):
    store, model = desk.store, desk.project.model("last")
    store.write("round-1-model", {"weights": [1, 2]})
    whole = store.path("round-1-model").read_bytes()
    housekeeping = desk.housekeeping()
    for stop in (None, {"reason": "budget"}):
        set_state(desk.ledger, models={"last": "round-1-model"}, stop=stop)
        housekeeping.link_models()

    (model if damaged == "model" else store.path("round-1-model")).write_bytes(b"damage")
    desk.housekeeping().link_models()

    assert model.read_bytes() == whole


def test_a_damaged_request_is_set_aside(desk):
    (desk.project.requests / "1.request").write_bytes(b"\0\0\0")

    desk.commands().step()

    assert desk.rejected()[0][0] == "state/requests/1.request"
    assert not list(desk.project.requests.glob("*.request"))
