"""How annotations become labels."""

import pytest

from tests.support.texts import corpus

ITEMS = corpus(20)[0]


def said(label, annotator="", at=None):
    answer = {"skip": {"skip": True}, "retract": {"retract": True}}.get(label, {"label": label})
    return {"id": "item-0", "annotator": annotator, **answer, **({"at": at} if at else {})}


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([said("a"), said("b")], "b"),
        ([said("a"), said("b"), said("a")], "a"),
        ([said("a", at="2026-05-02T10:00:00Z"), said("b", at="2026-05-02T11:00:00+02:00")], "a"),
        ([said("a", "x"), said("a", "y"), said("b", "z")], "a"),
        ([said("a", "x"), said("b", "y")], "b"),
        ([said("a", "x"), said("b", "y"), said("a", "x")], "a"),
        ([said("a"), said("a"), said("b", "y"), said("b", "z")], "b"),
        ([said("a"), said("skip")], "a"),
        ([said("skip"), said("a")], "a"),
        ([said("a"), said("retract")], None),
        ([said("a"), said("retract"), said("b")], "b"),
        ([said("a", "x"), said("b", "y"), said("retract", "y")], "a"),
        ([said("a", "x"), said("retract", "y")], "a"),
        ([said("Bug"), said("other"), said(" bug ")], "Bug"),
    ],
)
@pytest.mark.parametrize("route", ["one entry", "an entry each", "one file", "appended"])
def test_resolution(make_desk, history, expected, route):
    desk = make_desk(ITEMS)
    for part in [history] if route.startswith("one") else [[one] for one in history]:
        if "entry" in route:
            desk.send(*part)
        else:
            desk.write("a.jsonl", part, "a")

    assert desk.labels().get("item-0") == expected
    desk.restart()
    assert desk.labels().get("item-0") == expected


def test_each_label_of_a_multi_label_item_is_voted_on_alone(make_desk):
    desk = make_desk(ITEMS, task="multi-label")
    answers = {"x": ["a", "b"], "y": ["a", "c"], "z": ["b", "d"]}

    desk.send(*({"id": "item-0", "labels": one, "annotator": who} for who, one in answers.items()))
    desk.send({"id": "item-1", "labels": []})

    assert desk.labels() == {"item-0": ("a", "b"), "item-1": ()}


def test_a_stream_entry_that_is_read_again_undoes_no_correction(make_desk):
    desk = make_desk(ITEMS)
    entry = desk.send(said("a"))
    desk.send(said("b"))

    desk.restart()
    desk.stream.store([entry])

    assert desk.labels() == {"item-0": "b"}


def test_items_are_found_by_id_then_by_text_or_come_with_the_annotation(make_desk):
    desk = make_desk(ITEMS)

    desk.send(
        {"id": "their-7", "text": ITEMS[1]["text"] + "\r\n", "label": "a"},
        {"id": "item-2", "text": ITEMS[2]["text"].replace(" ", "&#32; "), "label": "a"},
        {"id": "outside", "text": "not in the pool", "label": "a"},
        {"id": "outside", "label": "b"},
        {"id": "item-3", "text": "numbered by someone else", "label": "a"},
        {"id": "item-4", "text": ITEMS[5]["text"], "label": "a"},
        {"id": "nobody", "label": "a"},
        {"id": "odd", "vector": [1, 2], "label": "a"},
    )

    assert desk.labels() == {"item-1": "a", "item-2": "a", "outside": "b"}
    assert desk.ledger.items.pool_size() == len(ITEMS)
    causes = {line: cause for _, line, cause in desk.rejected()}
    assert "belongs to another text" in causes[5]
    assert "belongs to another text" in causes[6]
    assert "no item has the id 'nobody'" in causes[7]
    assert "has vector, but the pool has text" in causes[8]


def test_refused_labels_are_taken_up_once_declared_but_undo_no_correction(make_desk):
    desk = make_desk(ITEMS, labels=["a", "b"])
    desk.send(said("c"), {"id": "item-1", "label": "c"}, {"id": "item-2", "label": "B"})
    desk.write("f.jsonl", [{"id": "item-3", "label": "c"}])
    desk.send(said("a"))
    assert "'c' is not one of the project's labels: a, b" in desk.rejected()[0][2]

    desk.files.configure(labels=["a", "b", "c"])
    desk.restart()

    assert desk.labels() == {"item-0": "a", "item-1": "c", "item-2": "b", "item-3": "c"}
    assert desk.rejected() == []


def test_labels_past_the_limit_are_refused(make_desk, monkeypatch):
    monkeypatch.setattr("aldaemon.labels.MAX_LABELS", 3)
    desk = make_desk(ITEMS)

    desk.send(*({"id": f"item-{n}", "label": str(n)} for n in range(5)))

    assert len(desk.labels()) == 3
    assert ["limit of 3 labels" in cause for *_, cause in desk.rejected()] == [True, True]


def test_a_flood_of_bad_records_is_kept_but_summarised(make_desk):
    desk = make_desk(ITEMS)

    desk.send(*({"id": f"unknown-{n}", "label": "a"} for n in range(3000)), said("a"))
    desk.intake.rejections.summarise()

    events = [event.record("test") for event in desk.ledger.events.after(0, limit=-1)]
    assert len(desk.rejected()) == 3000
    assert 100 < len(events) < 120
    assert events[-1]["count"] == 3000 - (len(events) - 1)
    assert desk.labels() == {"item-0": "a"}
