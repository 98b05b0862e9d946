import json
import threading
from datetime import UTC, datetime

import pytest
import redis

from aldaemon.client import Batch, Client, Event, Rejected, Span, Stop
from aldaemon.errors import BadRecord
from aldaemon.records import Annotation
from aldaemon.transport.keys import Keys
from tests.support.texts import corpus


def publish(server, seq, **event):
    payload = json.dumps({"project": "p", "seq": seq, "type": "news", **event})
    server.client.xadd(Keys("p").events, {"json": payload}, id=f"{seq}-0")


def test_a_project_is_labelled_to_its_stop(make_service):
    items, truth = corpus(60)
    service = make_service(items, labels=["bug", "billing"], stopping={"budget": 20}).start()
    seen = []
    with Client.for_project(service.folder) as client:
        assert client.acknowledged(client.annotate("no-such-item", label="bug"), timeout=120)
        for event in client.events(timeout=120):
            seen.append(event)
            if isinstance(event, Stop):
                break
            if isinstance(event, Batch):
                client.send({"id": item.id, "label": truth[item.id]} for item in event.items)
        first, second = list(service.export())[:2]
        client.retract(first)
        assert client.acknowledged(client.skip(second), timeout=120)
    assert (seen[-1].reason, seen[-1].labelled) == ("budget", 20)
    assert "no-such-item" in str(next(each for each in seen if isinstance(each, Rejected)).record)
    assert [each for each in seen if isinstance(each, Batch)][-1].items[0].suggestion
    assert first not in service.export() and second in service.export()


def test_what_is_sent_follows_the_contract(make_redis):
    server = make_redis()
    with Client("p", server.url) as client:
        at = datetime(2024, 5, 1, tzinfo=UTC)
        entry = client.annotate("a", spans=[Span(0, 3, "PER")], annotator="kim", at=at)
        client.send([Annotation("b", labels=[], at=at.timestamp())])
        assert not client.acknowledged(entry, timeout=0.05)
        with pytest.raises(BadRecord):
            client.annotate("a", label="x", labels=["x"])
    entries = server.client.xrange(Keys("p").annotations)
    span = {"start": 0, "end": 3, "label": "PER"}
    assert [json.loads(fields[b"json"]) for _, fields in entries] == [
        [{"id": "a", "spans": [span], "annotator": "kim", "at": "2024-05-01T00:00:00Z"}],
        [{"id": "b", "labels": [], "at": "2024-05-01T00:00:00Z"}],
    ]


def test_events_come_once_although_redis_is_lost_and_refilled(make_redis):
    server = make_redis("--appendonly", "no")
    publish(server, 1)
    item = {"id": "a", "text": "Ada", "suggestion": [{"start": 0, "end": 3, "label": "PER"}]}
    publish(server, 2, type="batch", round=1, items=[item | {"source": "mail"}])

    def refill():
        server.start()
        for seq in (1, 2, 3):
            publish(server, seq)

    with Client("p", server.url) as client:
        events = client.events(after=1, timeout=120)
        batch = next(events)
        assert batch.items[0].suggestion == [Span(0, 3, "PER")]
        assert batch.raw["items"][0]["source"] == "mail"
        server.kill()
        with pytest.raises(redis.ConnectionError):
            next(client.events(timeout=0))
        later = threading.Timer(0.1, refill)
        later.start()
        third = next(events)
        later.join()
        assert (type(third), third.seq) == (Event, 3)
        assert list(client.events(after=3, timeout=0)) == []
