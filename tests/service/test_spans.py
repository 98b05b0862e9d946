"""Span projects on raw text, through the real daemon."""

from aldaemon import load_model
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Span
from tests.support.mentions import mention_corpus


def test_raw_text_gets_exact_suggestions_and_its_spans_back_as_given(make_service):
    items, truth = mention_corpus(1100)
    texts = {item["id"]: item["text"] for item in items}
    service = make_service(items, task="spans", selection={"batch_words": 300}).start()

    first = service.next_event("batch")
    sizes = [len(tokenise(item["text"])) for item in first["items"]]
    assert sum(sizes[:-1]) < 300 <= sum(sizes)
    odd, stripped = first["items"][0]["id"], first["items"][1]["id"]
    truth[odd] = [
        {"start": 6, "end": 12, "label": "place", "level": "named"},
        {"start": 7, "end": 9, "label": "person", "level": "named"},
    ]
    service.answer(first, truth, "spans")
    stop = service.run_to_stop(truth, "spans")

    last = service.events("batch")[-1]["items"]
    assert stop["reason"] == "settled"
    assert stop["labelled"] < 300
    assert sum(item["suggestion"] == truth[item["id"]] for item in last) > 0.6 * len(last)
    assert service.status()["history"][-1]["kappa"]["previous"] > 0.8

    shown = texts[stripped].strip().replace("\r\n", "\n")
    span = {"start": len(shown) - 2, "end": len(shown), "label": "place"}
    service.send({"id": stripped, "text": shown, "spans": [span]})
    end = len(texts[stripped])
    truth[stripped] = [{"start": end - 2, "end": end, "label": "place"}]
    service.send({"id": odd, "text": "another text", "spans": []})
    assert "text" in service.next_event("rejected")["cause"]
    exported = service.export()
    assert len(exported) == stop["labelled"]
    assert exported == {item_id: truth[item_id] for item_id in exported}

    service.until(lambda status: not status["model_behind"])
    service.stop()
    predicted = load_model(service.folder).predict(
        [{"text": "🙂 yesterday Jun King flew to 東京."}]
    )
    assert list(predicted[0]) == [Span(12, 20, "person", "named"), Span(29, 31, "place", "named")]


def test_a_committee_seeks_the_level_that_it_is_told_to(make_service):
    items, truth = mention_corpus(1100)
    selection = {
        "strategy": "committee",
        "batch_size": 20,
        "min_mentions": 1,
        "level_weights": {"named": 0},
    }
    service = make_service(
        items, task="spans", selection=selection, stopping={"budget": 60}
    ).start()

    stop = service.run_to_stop(truth, "spans")

    assert (stop["reason"], stop["labelled"]) == ("budget", 60)
    for batch in service.events("batch")[1:]:
        for item in batch["items"]:
            assert "nominal" in [span["level"] for span in truth[item["id"]]]
    assert {entry["level"] for entry in service.logs()} == {"info"}
