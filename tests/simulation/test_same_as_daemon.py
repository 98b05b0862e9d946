"""The daemon and the simulator give the same confidence curve, peak and stop.

Both get the same pool and confidence set, keep the default stopping settings, and choose their own
batches. Two things differ between them by design, and the corpora here avoid both:

- They draw different samples of a large pool for the first batch. These pools fit in one sample.
- The daemon fits its features on the pool and the confidence set, and the simulator on the pool
  alone. So the daemon is given the confidence set only after it has seen the pool.
"""

import json

import pytest
from sklearn.datasets import load_digits

from aldaemon import load_model
from aldaemon.config.stopping import Stopping
from aldaemon.learning.stopping.rule import decide
from aldaemon.simulation import load_runs
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus

BATCH = 25


def labelled(items, truth):
    return [{**item, "label": truth[item["id"]]} for item in items]


def unlabelled(examples):
    return [{key: value for key, value in one.items() if key != "label"} for one in examples]


def simulate(folder, features, pool, held):
    """The stop that `simulate` prints, and the points that it records."""
    train, test = (
        write_jsonl(folder / "train.jsonl", pool),
        write_jsonl(folder / "test.jsonl", held),
    )
    settings = ["--set", f"features.kind={features}", "--set", f"selection.batch_size={BATCH}"]
    options = [*settings, "--record", folder / "run.json", "--json"]
    printed = json.loads(command("simulate", train, "--test", test, *options).stdout)
    (run,) = load_runs(folder / "run.json")
    return printed["stop"], [step.point for step in run.steps]


def restarts(rounds, segments):
    """The first round of each stretch of the curve. The two number their stretches differently."""
    return [rounds[segments.index(segment)] for segment in dict.fromkeys(segments)]


@pytest.fixture
def compare(make_service, tmp_path):
    def run_both(features, pool, held):
        """Check that the two agree, and return the daemon's stop event."""
        service = make_service(
            unlabelled(pool),
            features={"kind": features},
            selection={"batch_size": BATCH},
            workers={"count": 0},
        )
        service.start().wait(lambda: service.logs("featurising"), "the pool to be read")
        service.stop()
        write_jsonl(service.folder / "held.jsonl", unlabelled(held))
        service.configure(confidence_set="held.jsonl", workers={"count": 1})
        service.start()
        simulated_stop, points = simulate(tmp_path, features, pool, held)
        stop = service.run_to_stop({one["id"]: one["label"] for one in pool})
        status = json.loads(command("status", service.folder, "--json").stdout)

        curve, last = status["history"], points[-1]
        assert [(one["round"], one["labelled"]) for one in curve] == [
            (point.round, point.labelled) for point in points
        ]
        for one, point in zip(curve, points, strict=True):
            measured = point.evidence
            assert one["confidence"] == pytest.approx(measured.confidence), point.round
            assert one["kappa"] == pytest.approx(measured.kappa), point.round
            assert one["contradiction"] == pytest.approx(measured.contradiction), point.round
        rounds = [point.round for point in points]
        starts = restarts(rounds, [point.segment for point in points])
        assert restarts(rounds, [one["era"] for one in curve]) == starts

        assert (stop["reason"], stop["labelled"], stop["round"]) == (
            simulated_stop["reason"],
            simulated_stop["labelled"],
            last.round,
        )
        assert stop["confidence"] == pytest.approx([point.confidence for point in points])
        assert stop["change"] == pytest.approx(last.evidence.change)
        assert stop["comparable_from_round"] == starts[-1]
        verdict = decide(points, Stopping())
        assert (stop["peak_round"], stop["falls"]) == (verdict.peak_round, verdict.falls)
        service.stop()
        assert load_model(service.folder, "peak").round == verdict.peak_round
        return stop

    return run_both


def test_both_stop_in_the_same_round_when_confidence_falls(compare):
    images, digits = load_digits(return_X_y=True)
    examples = [
        {"id": f"digit-{n}", "vector": image.tolist(), "label": "high" if digit >= 5 else "low"}
        for n, (image, digit) in enumerate(zip(images, digits, strict=True))
    ]

    stop = compare("vectors", examples[:900], examples[900:1300])

    assert (stop["reason"], stop["comparable_from_round"]) == ("confidence_fell", 2)
    assert 2 < stop["peak_round"] < stop["round"]


def test_both_restart_the_curve_when_a_new_class_appears_late(compare):
    pool = labelled(*corpus(600, noise=0.1))
    pool[5]["label"] = "delivery"  # the only item of its class

    stop = compare("words", pool, labelled(*corpus(300, seed=1, prefix="held")))

    assert stop["reason"] == "settled"
    assert stop["comparable_from_round"] > 4
