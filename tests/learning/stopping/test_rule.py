"""Curves worked out by hand. Each point has 100 more labels than the one before."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aldaemon.config.stopping import Stopping
from aldaemon.learning.evidence import expected_change
from aldaemon.learning.round_types import Evidence
from aldaemon.learning.stopping.curve import Point, current_segment, is_point, reference_points
from aldaemon.learning.stopping.rule import decide
from aldaemon.learning.tasks import Prediction
from aldaemon.learning.trained import Trained
from tests.support.learning import corpus_of, examples, recipe_for

FALLING = [0.5, 0.9, 0.8, 0.7, 0.6]


def curve(confidences, segments=0, change=0.05, previous=0.95, recent=0.95, half=0.9, batch=100):
    """Each measure is one value for all the points, or a list."""

    def at(values, number):
        return values[number] if isinstance(values, list) else values

    points = []
    for n, confidence in enumerate(confidences):
        kappa = {"previous": at(previous, n), "recent": at(recent, n), "half": at(half, n)}
        evidence = Evidence(confidence, kappa=kappa, change={"recent": at(change, n)})
        points.append(Point(n + 1, batch * (n + 1), batch * (n + 1), at(segments, n), evidence))
    return points


@pytest.mark.parametrize(
    ("confidences", "falls", "stop"),
    [
        ([], 0, None),
        ([0.5, 0.9, 0.8, 0.7], 2, None),
        (FALLING, 3, "confidence_fell"),
        ([0.9, 0.8, 0.7, 0.75, 0.6], 1, None),
        ([0.9, 0.8, 0.8, 0.7, 0.6], 2, None),
        ([1, 0.9996, 0.9992, 0.9988], 0, None),  # solver noise
        ([1, 0.9994, 0.9988, 0.9982], 3, "confidence_fell"),
    ],
)
def test_three_straight_falls_stop(confidences, falls, stop):
    verdict = decide(curve(confidences), Stopping())
    assert (verdict.falls, verdict.stop) == (falls, stop)


def test_the_number_of_falls_is_a_setting():
    assert decide(curve(FALLING), Stopping(falls=4)).stop is None
    assert decide(curve(FALLING[:3]), Stopping(falls=1)).stop == "confidence_fell"


@pytest.mark.parametrize(("kappa", "stop"), [(None, None), (0.91, None), (0.92, "confidence_fell")])
def test_the_guard_holds_back_early_falls(kappa, stop):
    assert decide(curve(FALLING, recent=kappa), Stopping()).stop == stop
    assert decide(curve(FALLING, recent=kappa), Stopping(guard=False)).stop == "confidence_fell"


def test_small_rounds_must_also_fall_in_steps_of_25_labels():
    rise = [0.1 * n for n in range(1, 11)]
    jitter, drop = [*rise, 0.99, 0.98, 0.97], rise + [1 - 0.01 * n for n in range(1, 10)]
    assert decide(curve(jitter, batch=10), Stopping()).stop is None
    assert decide(curve(jitter, batch=25), Stopping()).stop == "confidence_fell"
    assert decide(curve(jitter, batch=10), Stopping(guard=False)).stop == "confidence_fell"
    assert decide(curve(drop, batch=10), Stopping()).stop == "confidence_fell"


def test_small_rounds_are_not_stable_merely_for_being_small():
    def settled(rounds, previous):
        return decide(curve([1] * rounds, 0, 0, previous, batch=5), Stopping()).settled

    assert not settled(40, 0.996)  # fifteen rounds lose 0.06, which is 0.02 a step
    assert settled(40, 0.998)
    assert not settled(15, 1.0)  # only 70 labels since the first
    assert decide(curve([1] * 29, half=1.0, batch=5), Stopping()).stop is None


def test_a_restarted_curve_has_no_falls():
    points = curve(FALLING, segments=[0, 0, 0, 1, 1])
    assert [point.round for point in current_segment(points)] == [4, 5]
    assert decide(points, Stopping()).falls == 1


@pytest.mark.parametrize(
    ("change", "previous", "settled"),
    [
        (0.0075, [0.5, 0.98, 0.99, 0.99], True),
        (0.008, 1.0, False),
        (0.0, [1.0, 0.96, 0.99, 1.0], False),
        (0.0, [1.0, 1.0, None, 1.0], False),  # a model predicted one class
    ],
)
def test_the_advice_needs_little_gain_and_stable_rounds(change, previous, settled):
    points = curve([1] * 4, change=change, previous=previous)
    verdict = decide(points, Stopping())
    assert (verdict.settled, verdict.stop) == (settled, None)
    assert decide(points, Stopping(when_settled=True)).stop == ("settled" if settled else None)


def test_advice_that_came_at_400_labels_stops_at_700():
    points = curve([1] * 8, change=[0.1] * 3 + [0.0] * 5, previous=1.0)
    stops = [decide(points[:end], Stopping()).stop for end in range(4, 9)]
    assert stops == [None, None, None, "settled", "settled"]
    points[-1].evidence.change["recent"] = 0.1  # the model is learning again
    assert decide(points, Stopping()).stop is None


def test_agreement_with_the_half_model_stops_unless_the_guard_is_off():
    assert decide(curve([1, 1], half=0.99), Stopping()).stop == "settled"
    assert decide(curve([1, 1], half=0.989), Stopping()).stop is None
    assert decide(curve(FALLING, half=1.0), Stopping()).stop == "confidence_fell"
    bare = decide(curve([1] * 9, change=0, previous=1.0, half=1.0), Stopping(guard=False))
    assert (bare.stop, bare.settled) == (None, False)


def test_the_peak_is_not_a_first_model_that_knew_nothing():
    points = curve([2, 1, 0.5, 0.6, 0.9, 0.8], recent=[None, 0.1, 0.5, 0.8, 0.95, 0.95])
    assert decide(points, Stopping()).peak_round == 5
    assert decide(points, Stopping(guard=False)).peak_round == 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.floats(0.1, 2), st.sampled_from([None, 0.5, 0.99])), max_size=15),
    st.booleans(),
)
def test_a_round_is_the_peak_at_once_or_never(rounds, guard):
    points = curve([each[0] for each in rounds], recent=[each[1] for each in rounds])
    peak = None
    for end in range(1, len(points) + 1):
        peak, before = decide(points[:end], Stopping(guard=guard)).peak_round, peak
        assert peak in (before, end)


@pytest.mark.parametrize(
    ("earlier", "size", "rounds"),
    [
        (0, 100, {}),
        (2, 300, {"previous": 2}),
        (3, 400, {"previous": 3, "recent": 1, "half": 1}),
        (9, 1000, {"previous": 9, "recent": 7, "half": 5}),
        (19, 2000, {"previous": 19, "recent": 16, "half": 10}),
    ],
)
def test_references_are_three_rounds_old_and_small_enough(earlier, size, rounds):
    references = reference_points(curve([1] * earlier), size)
    assert {name: point.round for name, point in references.items()} == rounds


def test_a_point_needs_half_a_batch():
    assert [is_point(fresh, 5) for fresh in (0, 2, 3)] == [False, False, True]


@pytest.mark.parametrize(
    ("labels", "kind", "decisions", "expected"),
    [
        ("abc", "linear-svm", [0, 1, 2, 2, 2], 1.25 / 5),  # accuracy counts every item
        ("abb", "linear-svm", [1, 1, 0, 1, 1], 2.25 / 2),  # F1 counts the rarer class twice
        ("abc", "linear-svm", [1, 0, 2, 2, 2], 1 / 5),  # no change is never proof of none
        ("abc", "maxent", [0, 1, 2, 2, 2], 1.5 / 5),
    ],
)
def test_a_changed_decision_counts_by_how_sure_it_now_is(labels, kind, decisions, expected):
    recipe = recipe_for(model={"kind": kind})
    block = corpus_of(recipe, examples("single-label", 3)[0]).blocks[0]
    now = Prediction(np.array(decisions), np.array([0.25, 3, 1, 1, 1], np.float32))
    earlier = np.array([1, 0, 2, 2, 2] if labels == "abc" else [0, 0, 1, 1, 1])
    trained = Trained.fit(recipe, block, list(labels))
    assert expected_change(trained, block, now, earlier) == pytest.approx(expected)
