"""Every kind of model, and the rival stopping rules, through a real daemon."""

import pytest

from aldaemon import load_model
from tests.support.texts import corpus

TOPICS = ("bug", "billing", "delivery")
TEXTS = ["crash error fault", "refund invoice fee", "parcel courier van"]


@pytest.mark.parametrize(
    "model",
    [
        {"kind": "maxent"},
        pytest.param({"kind": "bayesian-logistic", "prior": "laplace"}, marks=pytest.mark.slow),
        {"kind": "sklearn.ensemble.ExtraTreesClassifier", "params": {"n_estimators": 20}},
    ],
    ids=lambda model: model["kind"],
)
def test_a_model_runs_to_its_budget_and_is_loaded_from_disk(make_service, model):
    items, truth = corpus(1100, TOPICS)
    settings = {"selection": {"batch_size": 40}, "stopping": {"budget": 120}}
    service = make_service(items, model=model, **settings).start()

    stop = service.run_to_stop(truth)

    assert (stop["reason"], stop["labelled"]) == ("budget", 120)
    assert all(0 < confidence <= 1 for confidence in stop["confidence"])
    assert {entry["level"] for entry in service.logs()} == {"info"}
    service.stop()
    assert load_model(service.folder).predict(TEXTS) == list(TOPICS)


def test_a_gaussian_svm_keeps_its_parameters_over_a_restart(make_service):
    items, truth = corpus(1100, TOPICS)
    settings = {"selection": {"batch_size": 100}, "stopping": {"budget": 300}}
    service = make_service(items, model={"kind": "gaussian-svm"}, **settings).start()
    for _ in range(2):
        service.answer(service.next_event("batch"), truth)
    third = service.next_event("batch")
    service.stop()
    searched = load_model(service.folder).trained.tuning

    service.start().answer(third, truth)
    stop = service.run_to_stop(truth)

    model = load_model(stop["model"])
    assert searched["rows"] == 200 < model.labelled
    assert model.trained.tuning == searched
    assert model.predict(TEXTS) == list(TOPICS)


def test_rules_that_must_all_hold_stop_a_multi_label_project(make_service):
    items, topics = corpus(1100, TOPICS)
    service = make_service(
        items,
        task="multi-label",
        model={"kind": "bayesian-logistic"},
        selection={"batch_size": 60},
        stopping={
            "rules": ["stabilising-predictions", "low-entropy"],
            "combine": "all",
            "max_entropy": 0.6,
        },
    ).start()

    stop = service.run_to_stop({key: [topic] for key, topic in topics.items()}, "labels")

    assert stop["reason"] == "stabilising_predictions"
    assert load_model(stop["model"]).predict(TEXTS) == [(topic,) for topic in TOPICS]


def test_a_wrong_import_path_is_refused_before_anyone_labels(make_service):
    service = make_service(corpus(50)[0], model={"kind": "sklearn.svm.Linear"})
    assert "cannot import sklearn.svm.Linear" in service.refusal()
