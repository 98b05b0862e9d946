"""Delivery to the outbound stream."""

import json

import fakeredis
import pytest

from aldaemon.events import Settled
from tests.support.texts import corpus


@pytest.fixture
def desk(make_desk):
    desk = make_desk(corpus(5)[0])
    desk.redis = fakeredis.FakeRedis()
    return desk


def emit(desk, *rounds):
    with desk.ledger.transaction():
        for number in rounds:
            desk.ledger.events.emit(Settled(round=number, labelled=0))


def deliver(desk):
    """As a daemon that has just started would. Returns the stream's (seq, round) pairs."""
    desk.stream_outbox(desk.redis).step()
    entries = desk.redis.xrange(desk.keys.events)
    events = [json.loads(fields[b"json"]) for _, fields in entries]
    return [(event["seq"], event.get("round")) for event in events]


def test_a_crash_before_a_delivery_is_noted_repeats_nothing(desk):
    emit(desk, 1, 2)
    deliver(desk)
    with desk.ledger.transaction():
        desk.ledger.events.mark_delivered("stream", 0)
    emit(desk, 3)

    assert deliver(desk) == [(1, 1), (2, 2), (3, 3)]


def test_after_a_flush_events_come_again_with_the_same_seq(desk):
    emit(desk, 1, 2)
    before = deliver(desk)
    desk.redis.flushall()

    assert deliver(desk) == before


def test_events_move_past_a_stream_that_is_ahead(desk):
    desk.redis.xadd(desk.keys.events, {"json": '{"seq": 40}'}, id="40-0")
    emit(desk, 1, 2)

    assert deliver(desk) == [(40, None), (41, 1), (42, 2)]
