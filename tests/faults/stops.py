"""What must hold of every stop that the default stopping rule calls for."""

import json
import sqlite3
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

from aldaemon import load_model
from aldaemon.config.stopping import Stopping
from aldaemon.simulation import judge, load_runs

BY_THE_RULE = ("confidence_fell", "settled")
_ENVELOPE = ("type", "project", "seq", "previous")


def query(project, sql, *values):
    """Read the ledger's file as another program would, since its format is a promise."""
    with closing(sqlite3.connect(f"{project.ledger.as_uri()}?mode=ro", uri=True)) as ledger:
        return ledger.execute(sql, values).fetchall()


def recorded_points(project):
    rows = query(project, "SELECT point FROM points ORDER BY round")
    return [json.loads(point) for (point,) in rows]


def reason_to_stop(points):
    """Why the default rule would first stop on these points, as the simulator judges them."""
    if not points:
        return None
    steps = [{"point": point, "score": 0} for point in points]
    run = {"settings": {"task": "single-label"}, "pool": 10**9, "steps": steps}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "run.json")).write_text(json.dumps({"version": 1, "runs": [run]}))
        stop = judge(load_runs(path)[0], Stopping()).stop
    return stop and stop.reason


def check_against_the_curve(project, stops):
    """Each of these stop events came when the recorded curve called for it, and none is missing."""
    points = recorded_points(project)
    last_stop = 0
    for stop in stops:
        curve = [point for point in points if point["round"] <= stop["round"]]
        assert stop["confidence"] == [point["evidence"]["confidence"] for point in curve]
        if stop["reason"] in BY_THE_RULE:
            since = [point for point in curve if point["round"] > last_stop]
            assert since[-1]["round"] == stop["round"], "the stop's round is not on the curve"
            assert reason_to_stop(since) == stop["reason"], "the curve does not justify the stop"
            assert not reason_to_stop(since[:-1]), "the stop came late"
            last_stop = stop["round"]
    rest = [point for point in points if point["round"] > last_stop]
    assert not reason_to_stop(rest), "the curve calls for a stop that never came"


def check_the_status(service, stop):
    status = service.status()
    assert status["stop"] == {key: stop[key] for key in stop if key not in _ENVELOPE}
    assert (status["state"], status["round"]) == ("stopped", stop["round"])
    assert (status["falls"], status["peak_round"]) == (stop["falls"], stop["peak_round"])
    assert [point["confidence"] for point in status["history"]] == stop["confidence"]


def stop_file(project):
    """What batches/stop.json holds, or None."""
    try:
        return json.loads((project.batches / "stop.json").read_text())
    except FileNotFoundError:
        return None


def round_of_model(path):
    """Load and use a model that a stop names, and return the round that it was trained in."""
    with warnings.catch_warnings(action="ignore"):  # labels may have come since the stop
        model = load_model(path)
    assert model.predict(["crash error broken", "invoice charge refund"]) == ["bug", "billing"]
    return model.round
