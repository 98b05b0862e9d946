"""Fine-tuning through the real daemon and one worker."""

import json
import random
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from aldaemon import load_model
from tests.support.encoders import tiny_model
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus

pytestmark = [pytest.mark.torch, pytest.mark.timeout(900)]

ANIMALS = ["dog", "cat", "horse", "tiger", "mouse", "sheep", "whale", "eagle", "goat", "wolf"]
CITIES = ["Lisbon", "Paris", "Osaka", "Denver", "Munich", "Lagos", "Rome", "Perth", "Oslo", "Lima"]
FILLER = ["then", "and", "later", "also", "maybe", "just", "still", "again", "soon", "now"]
WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = sys.modules["transformers"] = None
import aldaemon
print(json.dumps(aldaemon.load_model(sys.argv[1]).predict(json.load(sys.stdin))))
"""


def word_order(count, seed=0):
    """Whether an animal comes before a city, which a frozen sentence encoder hardly notices."""
    rng, items, truth = random.Random(seed), [], {}
    for number in range(count):
        pair, label = [rng.choice(ANIMALS), rng.choice(CITIES)], rng.choice("xy")
        first, second = pair if label == "x" else pair[::-1]
        filler = [" ".join(rng.sample(FILLER, rng.randint(1, 3))) for _ in range(3)]
        text = f"{filler[0]} {first} {filler[1]} {second} {filler[2]}"
        items.append({"id": str(number), "text": text})
        truth[str(number)] = label
    return items, truth


def tuning_process(service):
    def find():
        for child in psutil.Process(service.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "aldaemon_workers.fine_tuning" in child.cmdline():
                    return child
        return None

    return service.wait(find, "fine-tuning to start")


@pytest.fixture
def make_tiny(make_service, tmp_path):
    """make_tiny(**features) starts a project with 200 labels, and returns it with the truth."""
    encoder = str(tiny_model(tmp_path))

    def make(**features):
        items, truth = corpus(1200, noise=0.2)
        service = make_service(
            items, features={"kind": None, "encoder": encoder, **features}, stopping={"budget": 260}
        )
        known = [{"id": key, "label": label} for key, label in truth.items()][:200]
        write_jsonl(service.labelled / "known.jsonl", known)
        return service.start(), truth

    return make


def test_rounds_neither_wait_for_tuning_nor_change_with_it(make_tiny):
    runs = []
    for fine_tune in (None, False):
        service, truth = make_tiny(fine_tune=fine_tune)
        service.wait(lambda service=service: service.logs("features_ready"), "the features")
        child = tuning_process(service) if fine_tune is None else None
        if child:
            child.suspend()
        service.run_to_stop(truth)
        if child:
            assert (
                "It is running now, for the final model" in command("status", service.folder).stdout
            )
            child.resume()
            service.until(lambda status: (status["fine_tuning"] or {}).get("labelled") == 260)
        batches = [batch["items"] for batch in service.events("batch")]
        runs.append((batches, [point["confidence"] for point in service.status()["history"]]))
        assert bool(service.logs("fine_tuned")) == (fine_tune is None)
        service.stop()

    assert runs[0] == runs[1]


def test_a_killed_tuning_is_reported_and_one_that_a_restart_cuts_short_is_done_again(make_tiny):
    service, truth = make_tiny()
    child = tuning_process(service)
    service.kill()
    assert not psutil.wait_procs([child], 60)[1] or child.status() == psutil.STATUS_ZOMBIE

    tuning_process(service.start()).kill()
    service.wait(lambda: service.logs("fine_tuning_failed"), "the failure")

    assert "perhaps for lack of memory" in service.status()["fine_tuning"]["failure"]
    assert service.run_to_stop(truth)["reason"] == "budget"
    service.wait(lambda: service.logs("fine_tuned"), "the last tuning")


def test_the_final_model_includes_an_encoder_that_helps_until_its_labels_change(make_service):
    items, truth = word_order(400)
    features = {"kind": None, "encoder": "sentence-transformers/all-MiniLM-L6-v2"}
    service = make_service(items, features=features, stopping={"budget": 300})
    known = [{"id": key, "label": label} for key, label in truth.items()][:300]
    write_jsonl(service.labelled / "known.jsonl", known)
    unseen, answers = word_order(200, seed=1)
    texts = [item["text"] for item in unseen]

    def score(predicted):
        return sum(a == b for a, b in zip(predicted, answers.values(), strict=True)) / len(texts)

    def settled(in_use):
        return lambda now: (
            not now["model_behind"] and (now["fine_tuning"] or {}).get("in_use") is in_use
        )

    service.start().until(settled(True))
    tuned = load_model(service.folder).predict(texts)
    elsewhere = subprocess.run(
        [sys.executable, "-c", WITHOUT_TORCH, service.folder],
        input=json.dumps(texts),
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(elsewhere.stdout) == tuned
    assert "The model includes it" in command("status", service.folder).stdout

    # The encoder has learnt the wrong label too, so it must go at once.
    service.send({"id": "0", "label": "y" if truth["0"] == "x" else "x"})
    tuning_process(service).suspend()
    service.until(settled(False))

    assert score(tuned) > score(load_model(service.folder).predict(texts)) + 0.05
