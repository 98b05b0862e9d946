"""A real daemon behind a desk, and an annotator who knows the right answers."""

import random

from tests.support.texts import corpus
from tests.tools.desks import LABELS

_NAMES = ["Ada King", "Zoë Marchetti", "Tavish", "Odile Brun", "Ysolde", "Kofi Mensah", "Mei Lin"]
_PLACES = ["Lyon", "Tromsø", "Perth", "Bath", "Kyoto", "Accra", "Lima", "Porto"]


def texts_and_answers(task, count):
    """Pool items, and the answer for each text. Every text has an emoji and a CRLF."""
    rng, answers = random.Random(0), {}
    items, topics = corpus(count)
    for number, item in enumerate(items):
        if task == "spans":
            name, place = rng.choice(_NAMES), rng.choice(_PLACES)
            text = f"🎉 We hear that {name} moved\r\nto {place} on day {number} of the year."
            answer = [
                (text.index(found), text.index(found) + len(found), label)
                for found, label in ((name, "PER"), (place, "LOC"))
            ]
        else:
            text = f"🎉 {item['text']}\r\nThanks."
            answer = [LABELS[task][topics[item["id"]] == "bug"]]
        item["text"], answers[text] = text, answer
    return items, answers


def start_service(make_service, desk, items, budget):
    service = make_service(
        items,
        task=desk.task,
        labels=LABELS[desk.task],
        selection={"batch_size": 5},
        stopping={"budget": budget},
        connector=desk.connector() | {"poll_seconds": 0.2},
    )
    return service.start(ALDAEMON_TOOL_TOKEN=desk.token)


def open_tasks(desk):
    return [remote for remote in desk.remote_tasks() if not remote.done]


def work_until_stopped(service, desk, answers):
    """Answer a batch's worth at a time. Returns the tasks as they were offered."""
    offered = []
    while not service.events("stop"):
        service.wait(lambda: open_tasks(desk) or service.events("stop"), "work or the stop")
        for remote in open_tasks(desk)[:5]:
            desk.answer(remote, answers[remote.text])
            offered.append(remote)
    return offered


def check_first_batch_to_stop(make_service, desk):
    items, answers = texts_and_answers(desk.task, 300)
    service = start_service(make_service, desk, items, budget=30)
    offered = work_until_stopped(service, desk, answers)

    assert [stop["reason"] for stop in service.events("stop")] == ["budget"]
    sent = [item["id"] for batch in service.events("batch") for item in batch["items"]]
    assert sorted(remote.item for remote in desk.remote_tasks()) == sorted(set(sent))
    assert not offered[0].suggestion
    assert any(remote.suggestion == answers[remote.text] for remote in offered)
    exported = {
        item: [answer] if isinstance(answer, str) else [tuple(span.values())[:3] for span in answer]
        for item, answer in service.export().items()
    }
    assert exported == {remote.item: answers[remote.text] for remote in offered}
    assert service.status()["rejected"] == 0
    service.wait(lambda: "Stop labelling" in desk.instructions(), "the stop notice")
    assert desk.token not in (service.folder / "daemon.log").read_text()
    return service
