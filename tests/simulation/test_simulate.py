"""`aldaemon simulate`, from the command line."""

import contextlib
import csv
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from tests.support.service import command, write_jsonl
from tests.support.texts import corpus


def records(count, seed, **options):
    items, truth = corpus(count, seed=seed, **options)
    return [{**item, "label": truth[item["id"]]} for item in items]


@pytest.fixture
def files(tmp_path):
    train = write_jsonl(tmp_path / "train.jsonl", records(600, 0, noise=0.15))
    return train, write_jsonl(tmp_path / "test.jsonl", records(300, 1))


def words(files, *more, features="words"):
    settings = ("--set", f"features.kind={features}", "--set", "selection.batch_size=20")
    return ("simulate", files[0], "--test", files[1], *settings, *more)


def figures(*arguments):
    result = command(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def simulate(files, *more, **options):
    return figures(*words(files, *more, **options))


def sizes(found):
    return [step["labelled"] for step in found["rounds"]]


def test_a_run_ends_at_its_stop_and_is_the_start_of_the_run_past_it(files):
    stopped, whole = simulate(files), simulate(files, "--past-stop")
    last = stopped["rounds"][-1]
    assert stopped["stop"]["reason"] in ("confidence_fell", "settled")
    assert (stopped["stop"]["labelled"], stopped["stop"]["score"]) == (
        last["labelled"],
        last["score"],
    )
    assert last["labelled"] < stopped["pool"] == 600
    assert last["score"] > 0.9
    assert whole["stop"] == stopped["stop"]
    assert whole["rounds"][: len(stopped["rounds"])] == stopped["rounds"]
    assert sizes(whole) == list(range(20, 601, 20))
    assert whole["rounds"][-1]["score"] == whole["full_score"]


def test_settled_is_advice_unless_asked_to_be_the_stop(files):
    write_jsonl(files[0], records(600, 0))
    advice = simulate(files)["settled"]
    stop = simulate(files, "--set", "stopping.when_settled=true")["stop"]
    assert stop == {"reason": "settled", **advice}
    assert simulate(files, "--set", "stopping.guard=false")["settled"] is None


def test_max_labels_ends_a_run_without_a_stop(files):
    found = simulate(files, "--max-labels", 65)
    assert (sizes(found), found["stop"], found["settled"]) == ([20, 40, 60, 65], None, None)


def test_the_budget_is_spent_exactly_and_trained_on(files):
    found = simulate(files, "--set", "stopping.budget=45")
    assert found["stop"] == {
        "reason": "budget",
        "labelled": 45,
        "score": found["rounds"][-1]["score"],
    }
    beyond = simulate(files, "--set", "stopping.budget=45", "--past-stop", "--max-labels", 85)
    assert (sizes(beyond), beyond["stop"]) == ([20, 40, 45, 65, 85], found["stop"])


@pytest.mark.parametrize("count", [2, 43])
def test_a_small_pool_is_exhausted_with_its_duplicates(files, count):
    write_jsonl(files[0], (records(12, 0) * 4)[:count])
    found = simulate(files)
    assert found["pool"] == count
    assert found["stop"] == {
        "reason": "pool_exhausted",
        "labelled": count,
        "score": found["full_score"],
    }


def test_the_test_labels_steer_nothing(files):
    before = simulate(files)
    write_jsonl(files[1], [record | {"label": "bug"} for record in records(300, 1)])
    after = simulate(files)
    assert [step["confidence"] for step in after["rounds"]] == [
        step["confidence"] for step in before["rounds"]
    ]


def test_the_task_is_guessed_from_the_answers(files):
    for path, seed in zip(files, (0, 1), strict=True):
        rows = records(200, seed, labels=("bug", "billing", "delivery"))
        write_jsonl(path, [{"text": row["text"], "labels": [row["label"], "any"]} for row in rows])
    assert simulate(files)["full_score"] > 0.95
    assert "multi-label" in command(*words(files, "--max-labels", 20)).stdout


def test_vectors_are_read_and_one_of_another_length_is_left_out(files):
    for path, seed in zip(files, (0, 1), strict=True):
        rows = np.random.default_rng(seed).normal(size=(100, 3)).tolist()
        write_jsonl(
            path, [{"vector": row, "label": int(row[0] > 0)} for row in [*rows, [1.0, 2.0]]]
        )
    result = command(*words(files, "--json", features="vectors"))
    assert "train.jsonl, line 101: holds a vector of 2 numbers" in result.stderr
    assert json.loads(result.stdout)["pool"] == 100


@pytest.mark.parametrize("unit", ["sentence", "token"])
def test_spans_are_counted_in_tokens(files, unit):
    for path, seed in zip(files, (0, 1), strict=True):
        sentences = [row["text"].split() for row in records(60, seed)]
        tags = [["O" if "word" in token else "B-X" for token in each] for each in sentences]
        write_jsonl(path, [{"tokens": a, "tags": b} for a, b in zip(sentences, tags, strict=True)])
    settings = ("--set", f"selection.unit={unit}", "--set", "selection.batch_words=80")
    found = simulate(files, *settings, "--max-labels", 240)
    assert (found["pool"], sizes(found)) == (480, [80, 160, 240])
    assert found["full_score"] > 0.9


def test_a_spreadsheet_as_people_save_it_gives_the_same_run(files, tmp_path):
    sheets = []
    for path in files:
        sheets.append(path.with_suffix(".csv"))
        with sheets[-1].open("w", newline="", encoding="utf-8-sig") as file:
            rows = map(json.loads, path.read_text().splitlines())
            writer = csv.writer(file, delimiter=";")
            writer.writerow(["Body", "Team"])
            for number, row in enumerate(rows):
                writer.writerow(
                    [row["text"], row["label"].upper() if number % 9 == 8 else row["label"]]
                )
    columns = ("--set", "columns.text=Body", "--set", "columns.label=Team")
    assert simulate(sheets, *columns) == simulate(files)


def test_seeds_and_strategies_are_compared_with_random_selection(files):
    strategies = ("--strategy", "uncertainty", "--strategy", "committee")
    found = simulate(files, *strategies, "--seeds", 2, "--max-labels", 80)
    assert [(run["seed"], run["strategy"]) for run in found["runs"]] == [
        (seed, name) for seed in (0, 1) for name in ("uncertainty", "committee", "random")
    ]
    assert found["runs"][3] == simulate(files, "--set", "seed=1", "--max-labels", 80)
    first = found["comparison"][0]
    scores = [run["rounds"][-1]["score"] for run in found["runs"]]
    assert (first["strategy"], first["labelled"]) == ("uncertainty", {"mean": 80, "sd": 0})
    assert first["score"]["mean"] == pytest.approx(np.mean(scores[0::3]))
    assert first["random_score"]["mean"] == pytest.approx(np.mean(scores[2::3]))


@pytest.mark.parametrize(
    ("rule", "setting"),
    [
        ("empty-margin", "model.c=100"),
        ("stabilising-predictions", "model.kind=gaussian-svm"),
        ("low-entropy", "model={kind='maxent', c=1000}"),
        ("committee-agreement", "selection.strategy=committee"),
    ],
)
def test_a_replayed_rule_stops_where_the_live_rule_does(files, tmp_path, rule, setting):
    write_jsonl(files[0], [{**row, "id": None} for row in records(200, 0) * 2])
    common = ("--set", setting, "--set", "stopping.committee_kappa=0.5")
    chosen = ("--set", f"stopping.rules={rule}")
    live = simulate(files, *common, *chosen)["stop"]
    assert live["reason"] == rule.replace("-", "_")
    recorded = simulate(files, *common, "--rules", "--record", tmp_path / "run.json")
    assert recorded["rules"][rule] == live
    assert figures("simulate", "--replay", tmp_path / "run.json") == recorded
    assert figures("simulate", "--replay", tmp_path / "run.json", *chosen)["stop"] == live


def test_searched_parameters_are_handed_from_round_to_round(files, tmp_path):
    path = tmp_path / "run.json"
    more = ("--set", "model.kind=gaussian-svm", "--past-stop", "--max-labels", 300)
    simulate(files, *more, "--record", path)
    steps = json.loads(path.read_text())["runs"][0]["steps"]
    tunings = [step["point"]["evidence"]["tuning"] for step in steps]
    assert [each["rows"] for each in tunings] == [0] * 9 + [200] * 6
    assert tunings[9:] == [tunings[9]] * 6


def test_people_get_tables_and_a_plot(files, tmp_path):
    result = command(*words(files, "--rules", "--seeds", 1, "--plot", tmp_path / "curves.svg"))
    for text in ("Stopped (", "The whole pool of 600 items", "empty-margin", "random needs"):
        assert text in result.stdout
    assert "Contradictory information" in (tmp_path / "curves.svg").read_text()
    assert result.stderr == ""


def test_a_terminal_shows_progress_beside_clean_json(files):
    ours, theirs = pty.openpty()
    arguments = map(str, words(files, "--json", "--max-labels", 40))
    with subprocess.Popen(
        [sys.executable, "-m", "aldaemon", *arguments],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                shown += chunk
        assert sizes(json.load(process.stdout)) == [20, 40]
    assert b"uncertainty, seed 0" in shown


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (("--set", "selection.batchsize=5"), "did you mean batch_size"),
        (("--set", "nonsense"), "KEY=VALUE"),
        (("--set", "model.kind=sklearn.svm.Absent"), "cannot import"),
        (("--strategy", "best"), "selection.strategy should be"),
        (("--set", 'labels=["a", "b"]'), "line 1: 'bug' is not one of the labels"),
        (("--task", "spans"), "train.jsonl"),
        (("--max-labels", 1), "no model was trained"),
        (("--plot", "curves.gif"), ".png, .svg or .pdf"),
        (("--record", "absent/run.json"), "there is no folder"),
        (("--replay", "run.json"), "cannot be used with a corpus"),
    ],
)
def test_mistakes_are_explained(files, more, complaint):
    result = command(*words(files, *more))
    assert result.exit_code
    assert complaint in result.stderr


def test_unusable_files_are_named_and_a_corpus_is_never_overwritten(files):
    assert "was not written" in command(*words(files, "--record", files[1])).stderr
    assert (
        "test.jsonl: not a file that --record" in command("simulate", "--replay", files[1]).stderr
    )
    write_jsonl(files[0], records(20, 0, labels=("bug",)))
    assert "train.jsonl: every item has the same answer" in command(*words(files)).stderr
    files[1].write_text("")
    assert "test.jsonl: holds no labelled item" in command(*words(files)).stderr
