"""Projects with encoders, through the real daemon and workers."""

import random

import pytest

from aldaemon import load_model
from aldaemon.encoders import Encoders, digest_of
from aldaemon.encoders.architectures import has_torch
from aldaemon.service.jobs.featurising import Featurising
from aldaemon_workers.cache import WorkerCache
from aldaemon_workers.jobs import JOBS
from tests.support.encoders import tiny_model
from tests.support.service import write_jsonl
from tests.support.texts import corpus

PEOPLE = ["Maria", "Ahmed", "Olga", "Peter", "Kenji", "Fatima", "Lucas", "Ingrid"]
CITIES = ["Lisbon", "Nairobi", "Osaka", "Denver", "Munich", "Lagos", "Quito", "Perth"]
FORMS = ["{0} flew to {1} on Monday.", "In {1}, we met {0} again.", "{1} is where {0} grew up."]


def test_a_spans_project_knows_names_that_it_was_never_shown(make_service):
    rng, items, truth = random.Random(0), [], {}
    for number in range(60):
        names = {"PER": rng.choice(PEOPLE), "LOC": rng.choice(CITIES)}
        text = f"{rng.choice(FORMS).format(*names.values())} ({number})"
        items.append({"id": str(number), "text": text})
        truth[str(number)] = [
            {"start": text.index(name), "end": text.index(name) + len(name), "label": label}
            for label, name in names.items()
        ]
    service = make_service(items, task="spans", features={"kind": None}, stopping={"budget": 30})

    service.start().run_to_stop(truth, "spans")

    text = "We met Helsinki and Sophie. " * 40  # longer than one window, and misleading in form
    [spans] = load_model(service.folder).predict([text])
    assert {(text[span.start : span.end], span.label) for span in spans} == {
        ("Helsinki", "LOC"),
        ("Sophie", "PER"),
    }


def test_features_are_made_again_with_a_lost_space_and_samples_are_swept(make_service, tmp_path):
    items, truth = corpus(2500)
    features = {"kind": None, "encoder": str(tiny_model(tmp_path)), "max_tokens": 8}
    service = make_service(items, features=features).start()
    artifacts = service.project.artifacts
    service.answer(service.next_event(), truth)
    batch = service.next_event()
    service.wait(lambda: service.logs("features_ready"), "the features")
    service.wait(lambda: not list(artifacts.glob("sampled-*")), "the sweep")
    service.stop()
    made = {path: path.stat().st_mtime_ns for path in artifacts.glob("features-*")}

    next(artifacts.glob("space-*")).unlink()
    service.start().answer(batch, truth)
    service.wait(lambda: len(service.logs("features_ready")) == 2, "the features")

    assert "suggestion" in service.next_event()["items"][0]
    assert made
    assert all(path.stat().st_mtime_ns != time for path, time in made.items())


def test_items_are_not_embedded_again_when_a_growing_pool_merges_its_shards(make_desk, tmp_path):
    items, _ = corpus(4100)
    features = {"kind": None, "encoder": str(tiny_model(tmp_path)), "max_tokens": 8}
    desk, made = make_desk(items[:10], features=features), []
    for count in (4090, 4100):
        write_jsonl(desk.project.root / "pool.jsonl", items[:count])
        desk.restart()
        digest = digest_of(Encoders(desk.settings.recipe(), tmp_path).files)
        featurising = Featurising(desk.settings, digest, desk.ledger, desk.store, int)
        cache = WorkerCache(desk.project)
        while not featurising.is_ready:
            for job in featurising.jobs():
                JOBS[job.name](cache, job.manifest, job.number)
        made.append(set(desk.project.artifacts.glob("embedded-*")))

    assert {path.name.split("-")[1] for path in made[1] - made[0]} == {"3584", "4096"}


@pytest.mark.skipif(has_torch(), reason="this is about installations without PyTorch")
@pytest.mark.parametrize(("kind", "more"), [("electra", {}), ("bert", {"fine_tune": True})])
def test_what_needs_pytorch_is_refused_without_it(make_service, tmp_path, kind, more):
    features = {"kind": None, "encoder": str(tiny_model(tmp_path, kind)), **more}

    assert "torch extra" in make_service(corpus(10)[0], features=features).refusal()
