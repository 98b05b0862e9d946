"""A reader that fell behind the trimmed stream."""

import json

import pytest

from aldaemon.client import Batch, Client, Missed, Stop
from aldaemon.events import Event, Resumed
from aldaemon.records import Offer
from tests.deploy.helpers import as_user, write_acl
from tests.support.redis_server import DURABLE
from tests.support.texts import corpus


@pytest.fixture
def desk(make_desk, make_redis, tmp_path, monkeypatch):
    """Under the shipped ACL."""
    monkeypatch.setattr("aldaemon.service.rounds.outbox._RECONCILE_SECONDS", 0)
    desk = make_desk(corpus(30)[0], redis={"keep_events": 10})
    server = make_redis(*DURABLE, "--aclfile", write_acl(tmp_path / "users.acl"))
    desk.server, desk.tool_url = server, as_user(server.url, "tool")
    desk.redis = server.client.from_url(as_user(server.url, "service"))
    desk.outbox = desk.stream_outbox(desk.redis)
    return desk


def deliver(desk):
    events = desk.ledger.events
    with desk.ledger.transaction():
        events.mark_delivered("files", events.last_seq())
    for _ in range(5):
        desk.outbox.step()


def publish(desk, number, rows):
    batch = [(one, Offer(one.item, number)) for one in desk.ledger.items.at_rows(rows)]
    with desk.ledger.transaction():
        desk.publish(number, batch)
    return [stored.item.id for stored, _ in batch]


def emit(desk, count, event=None):
    with desk.ledger.transaction():
        for _ in range(count):
            desk.ledger.events.emit(event or Event(type="note"))
    deliver(desk)


def read(desk, after=0):
    with Client("test", desk.tool_url) as client:
        return list(client.events(after, timeout=0))


def flush(desk):
    desk.redis.delete(*desk.redis.scan_iter())


def test_it_is_told_and_gets_what_is_left_of_the_open_batch(desk):
    ids = publish(desk, 1, range(5))
    emit(desk, 20)

    missed, batch, *rest = read(desk)
    assert (type(missed), missed.seq, missed.through) == (Missed, 0, 11)
    assert (type(batch), batch.seq, [item.id for item in batch.items]) == (Batch, 1, ids)
    assert [event.seq for event in rest] == list(range(12, 22))
    assert [event.type for event in read(desk, after=1)] == ["missed"] + ["note"] * 10
    assert [event.type for event in read(desk, after=11)] == ["note"] * 10

    desk.send({"id": ids[0], "label": "bug"})
    deliver(desk)
    assert [item.id for item in read(desk)[1].items] == ids[1:]
    flush(desk)
    deliver(desk)
    assert [item.id for item in read(desk)[1].items] == ids[1:]

    desk.send(*({"id": item_id, "label": "bug"} for item_id in ids[1:]))
    emit(desk, 1)
    assert [event.type for event in read(desk)] == ["missed"] + ["note"] * 10
    assert desk.ledger._db.value("SELECT count(*) FROM events") == 10


def test_a_plain_reader_can_tell_too(desk):
    publish(desk, 1, range(5))
    emit(desk, 20)
    keys = desk.keys

    with desk.redis.from_url(desk.tool_url) as tool:
        oldest = json.loads(tool.xrange(keys.events, count=1)[0][1][b"json"])
        [(entry, fields)] = tool.xrange(keys.open, "(0-0", "+")

    assert (oldest["seq"], oldest["previous"]) == (12, 11)
    assert (entry, len(json.loads(fields[b"json"])["items"])) == (b"1-0", 5)


def test_a_trimmed_stop_comes_while_it_holds(desk):
    emit(desk, 1, Stop(reason="budget", round=2, labelled=50))
    emit(desk, 20)
    assert [type(event) for event in read(desk)[:2]] == [Missed, Stop]

    emit(desk, 1, Resumed(round=2, cause="resume"))
    assert Stop not in map(type, read(desk))


def test_a_jump_after_a_restore_is_no_miss(desk):
    emit(desk, 2)
    later = json.dumps({"type": "note", "project": "test", "seq": 5, "previous": 2})
    desk.redis.xadd(desk.keys.events, {"json": later}, "5-0")
    emit(desk, 1)
    assert [event.seq for event in read(desk)] == [1, 2, 5, 6]

    flush(desk)
    deliver(desk)

    assert [event.seq for event in read(desk)] == [1, 2, 6]
    assert [event.seq for event in read(desk, after=4)] == [6]
