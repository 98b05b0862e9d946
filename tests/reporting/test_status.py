import json
import os
import pty
import subprocess
import sys

import click
import pytest

from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.curve import GUARD_KAPPA
from tests.reporting.ledgers import HOSTILE, Made
from tests.support.service import command

TOOL = {"problem": None, "ready": True, "waiting": 7, "unsent": 0, "last_contact": 1.5}


def text(made):
    result = command("status", made.folder)
    assert result.exit_code == 0
    return result.stdout


def fields(made):
    return json.loads(command("status", made.folder, "--json").stdout)


def test_a_project_that_has_never_run_waits_for_its_daemon(make_service):
    service = make_service([])

    assert "test has not run yet" in text(service)
    assert "aldaemon run" in text(service)
    status = fields(service)
    assert (status["state"], status["waiting_for"], status["redis_url"]) == ("new", "start", None)
    assert [status[key] for key in ("round", "labelled", "outstanding", "rejected")] == [0] * 4
    assert (status["history"], status["stop"]) == ([], None)


@pytest.mark.parametrize(
    ("activity", "live", "what", "words"),
    [
        ("waiting", {}, "answers", "answers to 2 items; the oldest was sent 3 hours ago"),
        ("waiting", {"featurised": (5, 10)}, "answers", "embeddings: 5 of 10 items (50%)"),
        ("featurising", {"featurised": (999, 1000)}, "features", "999 of 1,000 items (99%)"),
        ("waiting", {"featurised": (5, 10), "seconds_left": 400}, "answers", "6 minutes left"),
        ("training", {}, "training", "round 1 to finish"),
        ("training", {"workers": []}, "workers", "aldaemon worker"),
        ("importing", {"items_read": 12_000}, "import", "12,000 items so far"),
        ("starting", {}, "start", "finish starting"),
        ("starting", {"connector": TOOL | {"ready": False}}, "tool", "tool to be read"),
        ("waiting", {"connector": TOOL}, "answers", "7 waiting there"),
        (
            "waiting",
            {"connector": TOOL | {"problem": "401"}, "problems": {"annotation tool": "401"}},
            "tool",
            "annotation tool: 401",
        ),
        ("training", {"workers": [], "problems": {"redis": "gone"}}, "redis", "redis: gone"),
        ("training", {"problems": {"job train": "keeps failing: x"}}, "repair", "keeps failing"),
    ],
)
def test_it_says_what_the_project_waits_for(tmp_path, activity, live, what, words):
    made = Made(tmp_path, features={"kind": "words+embeddings"}).send([0, 1])

    with made.running(activity, **live):
        assert fields(made)["waiting_for"] == what
        assert words in text(made)


def test_it_says_how_to_reach_a_daemon_and_notices_one_that_is_frozen(tmp_path):
    made = Made(tmp_path).send([0])

    with made.running():
        status, shown = fields(made), text(made)
        os.utime(made.project.runtime_status, (0, 0))
        frozen = fields(made)

    assert status["redis_url"] == "unix:///run/tickets/redis.sock"
    assert status["streams"]["events"] == "aldaemon:tickets:events"
    assert all(name in shown for name in (status["redis_url"], *status["streams"].values()))
    assert (status["problems"], frozen["waiting_for"]) == ({}, "repair")
    assert "has not reported" in frozen["problems"]["daemon"]
    assert (fields(made)["problems"], fields(made)["daemon"]) == ({}, None)


def test_it_shows_how_close_the_stop_is_until_the_curve_restarts(tmp_path):
    made = Made(tmp_path, stopping={"budget": 500}).answer([(0, "", "bug")])
    made.restart("the confidence set changed")
    made.rounds([1, 2, 1.9, 3, 2.9, 2.8], kappa={"recent": GUARD_KAPPA - 1e-5})
    made.change(audit=Estimate(0.9, 0.85, 0.93, 200, "accuracy"))

    shown = text(made)
    assert "fallen 2 rounds in a row. A stop needs 3 falls" in shown
    assert "not yet stable enough" in shown
    assert f"80% of the labels is {GUARD_KAPPA - 0.001:.3f}" in shown
    assert "1 of 500 labels have been used" in shown
    assert "accuracy 90.0% (95% interval 85.0% to 93.0%)" in shown
    assert "restarted" not in shown
    axis = next(line for line in shown.splitlines() if "└" in line)
    assert [sign for sign in axis if sign in "▲▼"] == ["▲", "▼", "▼"]
    assert [point["fell"] for point in fields(made)["history"]] == [0, 0, 1, 0, 1, 1]

    made.restart("the pool grew")
    assert "restarted: the pool grew" in text(made)
    assert "no earlier model" in text(made)
    made.rounds([2.7, 2.75])
    assert "restarted: the pool grew" in text(made)
    assert [p["restart"] for p in fields(made)["history"][-3:]] == [None, "the pool grew", None]
    assert not fields(made)["history"][-2]["fell"]


def test_new_parameters_restart_the_curve_too(tmp_path):
    made = Made(tmp_path).rounds([3, 2], tuning={"c": 1}).rounds([1], tuning={"c": 10})

    assert [point["fell"] for point in fields(made)["history"]] == [False, True, False]
    assert "restarted: cross-validation" in text(made)


@pytest.mark.parametrize("curve", [[1], [1, 1], [0, 0, 0], [n % 97 for n in range(5000)]])
def test_any_curve_fits_the_screen(tmp_path, curve):
    made = Made(tmp_path).rounds(curve).stop("budget")

    drawn = [line for line in text(made).splitlines() if set(line) & set("│┤└")]

    assert len(drawn) == (8 if len(curve) > 1 else 0)
    assert all(len(line) < 80 for line in drawn)
    assert "the budget is spent" in text(made)
    assert fields(made)["waiting_for"] is None


def test_rejections_name_their_place_and_users_text_stays_text(tmp_path):
    made = Made(tmp_path).reject("labelled/a.csv", 7, "no such label").reject(HOSTILE, 0, HOSTILE)

    with made.running(problems={"labelled/": f"x\n{HOSTILE}"}):
        shown = text(made)

    assert "labelled/a.csv, line 7: no such label" in shown
    assert shown.count("[red] [2J") == 3
    assert all(line.isprintable() for line in shown.splitlines())
    assert len(command("status", made.folder, "--rejected").stdout.splitlines()) == 2


def test_on_a_terminal_it_wraps_and_colours_and_imports_nothing_heavy(tmp_path):
    made = Made(tmp_path).rounds([1, 2, 3]).reject("a", 1, "word " * 40).reject("b", 1, "\x1b[2J")
    ours, theirs = pty.openpty()
    environment = {"COLUMNS": "50", "TERM": "xterm", "PYTHONIOENCODING": "ascii"}

    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "aldaemon", "status", made.folder],
        stdout=theirs,
        stderr=subprocess.PIPE,
        env=environment,
        text=True,
        check=True,
    )

    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        shown = b"".join(iter(lambda: _read(terminal), b"")).decode()
    assert "\x1b[1m" in shown
    assert "\x1b[2J" not in shown
    assert max(len(line) for line in click.unstyle(shown).splitlines()) <= 50
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert not imported & {"pydantic", "numpy", "redis", "rich", "jinja2", "structlog"}


def _read(terminal):
    try:
        return terminal.read(4096)
    except OSError:  # how Linux says that the other end has closed
        return b""
