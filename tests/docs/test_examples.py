"""Runs the examples of the README and the first task pages, exactly as they are written."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from tests.support.texts import english_corpus
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
# The tests cannot run themselves, so this line is checked against CI's script instead.
TEST_COMMAND = "./run pytest -n 2"


def examples(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [re.sub(r"\s+# .*", "", line) for line in lines]


class Reader:
    """Someone with a CSV file of tickets, who types the commands and fills in the first batch."""

    def __init__(self, folder):
        self.folder, self.daemon, self.truth = folder, None, {}
        # CI has already installed everything with the real script, so this one only runs commands.
        (folder / "run").write_text('#!/bin/sh\nexec "$@"\n')
        (folder / "run").chmod(0o755)
        (folder / ".venv").symlink_to(sys.prefix)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.options = {"cwd": folder, "env": {**os.environ, "PATH": path}}

    def write_tickets(self, name, count):
        items, truth = english_corpus(count, prefix=name, seed=count)
        self.truth |= truth
        with (self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([("id", "body"), *(item.values() for item in items)])

    def follow(self, page):
        return "".join(self.type(line) for line in commands(page) if line != TEST_COMMAND)

    def type(self, line):
        if "aldaemon run " not in line:
            return self.run("bash", "-c", line)
        self.daemon = subprocess.Popen(["bash", "-c", f"exec {line}"], **self.options)
        self.fill_in(self.batch(1))
        self.batch(2)
        return ""

    def run(self, *words):
        done = subprocess.run(words, capture_output=True, text=True, **self.options)
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    def batch(self, number):
        path = self.folder / f"tickets/batches/batch-{number:06}.xlsx"
        wait_for(lambda: path.exists() or self.daemon.poll() is not None, path.name)
        return openpyxl.load_workbook(path)

    def fill_in(self, workbook):
        header, *rows = workbook.active.rows
        for row in rows:
            cells = {name.value: cell for name, cell in zip(header, row, strict=True)}
            cells["label"].value = self.truth[cells["id"].value]
        workbook.save(self.folder / "tickets/labelled/batch-000001.xlsx")

    def records(self, name):
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    if reader.daemon:
        reader.daemon.terminate()
        reader.daemon.wait(60)


def test_the_readme_gives_the_test_command_that_ci_runs():
    assert TEST_COMMAND in commands("README.md")
    assert TEST_COMMAND in (ROOT / ".ci/run").read_text().splitlines()


def test_the_readme_runs_the_demo_to_its_stop_and_reaches_a_second_batch(reader):
    reader.write_tickets("tickets.csv", 120)

    output = reader.follow("README.md")

    assert "Stop: confidence_fell." in output
    assert "were left unlabelled" in output
    assert "With all the other items labelled" in output
    assert reader.batch(2).active.max_row == 1 + 50


def test_a_project_can_be_started_and_its_results_read(reader):
    reader.write_tickets("tickets.csv", 300)
    reader.write_tickets("more.csv", 20)

    assert "50 labelled" in reader.follow("docs/start.md")

    reader.follow("docs/results.md")
    (program,) = examples("docs/results.md", "python")
    labels = {row["id"]: row["label"] for row in reader.records("labels.csv")}

    assert len(labels) == 50
    assert labels.items() <= reader.truth.items()
    assert len(reader.records("predictions.csv")) == 250
    assert reader.run(sys.executable, "-c", program).startswith("['billing']")
