"""Whole projects, from the first batch to the stop, on real processes."""

import json

from aldaemon import load_model
from aldaemon.demo.annotator import digits
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus, english_corpus


def ids(batch):
    return [item["id"] for item in batch["items"]]


def test_digits_run_to_a_fall_in_confidence_and_can_be_resumed(make_service):
    script = digits()
    items, truth = [item.record() for item in script.items], script.labels
    service = make_service(items, features={"kind": None}, **script.settings).start()

    stop = service.run_to_stop(truth)

    status, batches = service.status(), service.events("batch")
    sent = [item_id for batch in batches for item_id in ids(batch)]
    assert stop["reason"] == "confidence_fell"
    assert stop["confidence"] == [point["confidence"] for point in status["history"]]
    assert stop["confidence"][-4:] == sorted(stop["confidence"][-4:], reverse=True)
    assert stop["kappa"]["recent"] >= 0.8
    assert len(sent) == len(set(sent)) == stop["labelled"] == status["labelled"] < 1200
    assert service.export() == {item_id: truth[item_id] for item_id in sent}
    assert (status["state"], status["confidence_set"]) == ("stopped", 359)
    assert "suggestion" not in batches[0]["items"][0]
    assert {"id", "vector", "suggestion", "confidence"} == set(batches[1]["items"][0])
    files = sorted(service.project.batches.glob("*.jsonl"))
    assert [list(map(json.loads, f.read_text().splitlines())) for f in files] == [
        batch["items"] for batch in batches
    ]
    stop_file = json.loads((service.project.batches / "stop.json").read_text())
    assert stop_file == stop
    assert list(stop_file)[4:6] == ["reason", "message"]  # not after the whole curve
    assert {entry["level"] for entry in service.logs()} == {"info"}

    service.stop()
    assert load_model(stop["model"]).round == stop["round"]
    peak = load_model(service.folder, "peak")
    assert peak.round == stop["peak_round"]
    predicted = peak.predict(items)
    assert (
        sum(label == truth[item["id"]] for item, label in zip(items, predicted, strict=True)) > 1550
    )

    service.start()
    late = next(item["id"] for item in items if item["id"] not in sent)
    service.send({"id": late, "label": truth[late]})
    assert service.export()[late] == truth[late]
    assert service.events("stop") == [stop]
    assert not service.logs("features_ready")[1:]

    assert command("resume", service.folder).exit_code == 0
    batch = service.next_event()
    assert not set(ids(batch)) & set(sent)
    assert service.status()["falls"] == 0
    assert not (service.project.batches / "stop.json").exists()
    service.answer(batch, truth)
    service.next_event("batch")
    assert service.status()["history"][-1]["kappa"] == {}


def test_restarts_and_more_workers_change_no_batch_and_no_confidence(make_service):
    items, truth = corpus(1200, noise=0.2)
    steady = make_service(items, stopping={"budget": 60}).start()
    restless = make_service(items, stopping={"budget": 60}).start()
    for _ in range(3):
        restless.answer(restless.next_event(), truth)
    restless.kill()
    restless.configure(workers={"count": 2, "items_per_job": 500})
    restless.start(ALDAEMON_THREADS="1")

    stops = [service.run_to_stop(truth) for service in (steady, restless)]

    assert [stop["reason"] for stop in stops] == ["budget", "budget"]
    assert stops[0]["confidence"] == stops[1]["confidence"]
    assert steady.events("batch") == restless.events("batch")
    assert stops[0]["labelled"] == load_model(steady.folder).labelled == 60


def test_a_small_pool_is_used_up_and_then_grows(make_service, tmp_path):
    items, truth = corpus(6)
    twins = [{"id": f"twin-{n}", "text": f" {items[0]['text']}\r\n"} for n in range(3)]
    service = make_service(items + twins).start()

    stop = service.run_to_stop(truth)
    assert (stop["reason"], stop["labelled"], stop["confidence"]) == ("pool_exhausted", 6, [])
    assert "no confidence set" in service.status()["notes"][0]

    more, more_truth = corpus(15, labels=("bug", "delivery"), seed=1, prefix="more")
    service.send({"id": "more-0", "label": "bug"})
    assert service.status()["rejected"] == 1
    assert command("add", service.folder, write_jsonl(tmp_path / "more.jsonl", more)).exit_code == 0
    stop = service.run_to_stop(more_truth)
    assert (stop["reason"], stop["labelled"]) == ("pool_exhausted", 21)
    assert service.status()["rejected"] == 0
    assert "more-0" not in [i for batch in service.events("batch") for i in ids(batch)]
    assert load_model(service.folder).predict([more[1]["text"]]) == ["delivery"]


def test_one_class_keeps_seeding_and_a_late_class_restarts_the_curve(make_service):
    items, truth = corpus(1200)
    service = make_service(items)
    write_jsonl(service.labelled / "seed.jsonl", [{"text": "it crashes", "label": "bug"}])
    service.start()

    service.answer(first := service.next_event(), dict.fromkeys(truth, "bug"))
    second = service.next_event()
    assert "suggestion" not in first["items"][0] | second["items"][0]
    assert service.status()["state"] == "seeding"

    service.answer(second, truth)
    for _ in range(4):
        service.answer(service.next_event(), truth)
    batch = service.next_event()
    before = service.status()
    service.answer(batch, {**truth, ids(batch)[0]: "delivery"})
    service.next_event()
    after = service.status()
    assert before["history"][-1]["kappa"].keys() >= {"recent"}
    assert (after["falls"], after["history"][-1]["kappa"]) == (0, {})
    assert service.logs("curve_restarted")[-1]["cause"] == "the set of labels changed"


def test_what_makes_a_round_and_what_makes_a_point(make_service):
    items, truth = corpus(1200)
    service = make_service(items, rounds={"quiet_seconds": 0.5}).start()
    service.answer(service.next_event(), truth)

    batch = service.next_event()
    for number, item_id in enumerate(ids(batch)):
        write_jsonl(
            service.labelled / f"{number}.jsonl", [{"id": item_id, "label": truth[item_id]}]
        )
    service.until(lambda status: status["labelled"] == 20 and status["round"] >= 3)
    assert [point["round"] for point in service.status()["history"]] == [2, 3]

    service.until(lambda status: status["outstanding"] >= 8)
    batch = service.next_event()
    service.send(*({"id": item_id, "skip": True} for item_id in ids(batch)))
    batch = service.next_event()
    assert len(service.status()["history"]) == 2

    forgotten = ids(batch)[:2]
    service.send(*({"id": i, "label": truth[i]} for i in ids(batch)[2:]))
    topped_up = service.next_event()
    assert not set(ids(topped_up)) & set(forgotten)
    assert service.status()["outstanding"] == 10

    before = service.status()
    unasked = [{"text": item["text"], "label": "bug"} for item in corpus(300, ("bug",), seed=9)[0]]
    write_jsonl(service.folder / "import.jsonl", unasked).rename(service.labelled / "import.jsonl")
    after = service.until(lambda status: status["round"] > before["round"])
    assert after["history"][-1]["labelled"] == before["history"][-1]["labelled"] + 300
    assert (after["round"], after["outstanding"]) == (before["round"] + 1, 10)


def test_unanswered_items_return_when_their_lease_ends(make_service):
    items, _ = corpus(4)
    service = make_service(items, rounds={"lease_seconds": 0.5}).start()

    first, second = service.next_event(), service.next_event()

    assert sorted(ids(first)) == sorted(ids(second)) == [item["id"] for item in items]


def test_multi_label_vectors_with_a_confidence_file(make_service):
    grid = [(x, y) for x in range(-6, 7) for y in range(-6, 7) if x and y]
    items = [{"id": n, "vector": [x, y], "note": "kept"} for n, (x, y) in enumerate(grid)]
    truth = {str(n): ["east"] * (x > 0) + ["north"] * (y > 0) for n, (x, y) in enumerate(grid)}
    service = make_service(
        items,
        task="multi-label",
        confidence_set="held.jsonl",
        features={"kind": None},
        columns={"show": ["note"]},
        stopping={"budget": 40},
    )
    held = [{"id": n, "vector": [x + 0.5, y]} for n, (x, y) in enumerate(grid)]
    write_jsonl(service.folder / "held.jsonl", held)

    stop = service.start().run_to_stop(truth, "labels")

    assert len(stop["confidence"]) == 4
    assert service.status()["confidence_set"] == len(held)
    assert service.events("batch")[1]["items"][0]["note"] == "kept"
    assert load_model(service.folder).predict([[5, 5], [-5, 5], [-5, -5]]) == [
        ("east", "north"),
        ("north",),
        (),
    ]


def test_audit_items_go_out_blind_and_stay_out_of_the_model(make_service):
    items, truth = corpus(1200)
    service = make_service(
        items, audit={"items": 20, "share": 0.4}, stopping={"budget": 70}
    ).start()

    stop = service.run_to_stop(truth)

    blind = [sum("suggestion" not in i for i in b["items"]) for b in service.events("batch")]
    assert blind == [10, 4, 4, 4, 4, 0, 0]
    assert load_model(service.folder).labelled == 50
    assert stop["audit"] == service.status()["audit"]
    assert stop["audit"]["items"] == 20
    assert stop["audit"]["low"] <= stop["audit"]["score"] <= stop["audit"]["high"]


def test_review_finds_wrong_and_disputed_labels_and_sends_them_out_again(make_service):
    items, truth = corpus(300)
    items[0]["text"] = "crash error broken freeze exception"
    service = make_service(items)
    answers = [{"id": item["id"], "label": truth[item["id"]]} for item in items[:200]]
    answers[0]["label"] = "billing"
    answers.append({"id": "item-1", "label": "bug", "annotator": "second"})
    write_jsonl(service.labelled / "seed.jsonl", answers)
    service.start().next_event()

    listed = command("review", service.folder, "--json", "--send", "--limit", 2).stdout.splitlines()
    disputed, doubted = map(json.loads, listed)
    assert disputed["annotators"] == {"": "billing", "second": "bug"}
    assert (doubted["id"], doubted["suggestion"]) == ("item-0", "bug")
    assert "the model suggests bug" in " ".join(command("review", service.folder).stdout.split())

    again = service.next_event()
    assert (ids(again), again["review"]) == (["item-1", "item-0"], True)
    service.answer(again, truth)
    assert service.status()["outstanding"] == 10

    predicted = command("predict", service.folder).stdout
    records = [json.loads(line) for line in predicted.splitlines()]
    assert [record["id"] for record in records] == [item["id"] for item in items[200:]]
    assert sum(record["prediction"] == truth[record["id"]] for record in records) >= 95
    (service.labelled / "predicted.jsonl").write_text(f"{predicted}the end\n")
    service.until(lambda status: status["rejected"])
    assert service.status()["labelled"] == 200


def test_a_change_of_model_restarts_the_curve(make_service):
    items, truth = corpus(1200)
    service = make_service(items).start()
    service.answer(service.next_event(), truth)
    batch = service.next_event()
    service.stop()

    service.configure(model={"c": 3.0})
    service.start().answer(batch, truth)
    service.next_event()

    first, second = service.status()["history"]
    assert first["era"] != second["era"]
    assert service.logs("curve_restarted")[0]["cause"] == "model changed"


def test_default_features_embed_the_pool_once(make_service):
    items, truth = english_corpus(100)
    service = make_service(items, features={"kind": None}, stopping={"budget": 30}).start()
    service.run_to_stop(truth)
    made = {p.name: p.stat().st_mtime_ns for p in service.project.artifacts.glob("features-*")}
    service.stop()

    service.configure(stopping={"budget": 40})
    command("resume", service.folder)
    service.start().run_to_stop(truth)

    assert service.status()["recipe"]["features"]["kind"] == "words+embeddings"
    assert made == {
        p.name: p.stat().st_mtime_ns for p in service.project.artifacts.glob("features-*")
    }
    assert load_model(service.folder).predict(["please give my money back"]) == ["billing"]


def test_imported_labels_wait_for_the_items_that_were_added_with_them(make_service, tmp_path):
    service = make_service(corpus(40)[0]).start()
    service.next_event()
    rows = [{"id": f"new-{n}", "text": f"added text {n}", "label": "ab"[n % 2]} for n in range(6)]
    for part in range(3):
        added = write_jsonl(tmp_path / f"more-{part}.jsonl", rows[2 * part : 2 * part + 2])
        assert command("add", service.folder, added, "--import-labels").exit_code == 0
    service.until(lambda status: status["labelled"] == 6)

    assert service.export() == {row["id"]: row["label"] for row in rows}
    logged = [entry for entry in service.logs() if "more-" in entry.get("source", "")]
    assert [entry["event"] for entry in logged].index("annotations_stored") > 0
    assert sum(entry.get("new", 0) for entry in logged) == 6
