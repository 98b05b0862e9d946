"""Ordinary files from tests/fixtures/cases, each given to a new project as a user would."""

import shlex
import shutil
from contextlib import chdir
from itertools import count
from pathlib import Path

import pytest

from aldaemon.records import Span
from aldaemon.service.intake import folder_inbox
from tests.support.desk import Desk
from tests.support.service import command

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


class Case(Desk):
    said = ""  # by `init`

    def export(self):
        """Each id's label. Several labels are a list, and a span is "start-end LABEL"."""
        return {item_id: _spelt(label) for item_id, label in self.labels().items()}

    def causes(self):
        return [cause for _, _, cause in self.rejected()]


def _spelt(label):
    if isinstance(label, str):
        return label
    return [f"{p.start}-{p.end} {p.label}" if isinstance(p, Span) else p for p in label]


@pytest.fixture
def case(tmp_path, monkeypatch):
    """`case(folder, options, *files)` runs `init` in that folder, and drops the files in."""
    monkeypatch.setattr(folder_inbox, "SETTLE_SECONDS", 0)
    opened, numbers = [], count()

    def run(folder, options, *files):
        source, project = CASES / folder, tmp_path / f"project-{next(numbers)}"
        with chdir(source):
            result = command("init", project, "--set", "features.kind=words", *shlex.split(options))
        assert result.exit_code == 0, result.output
        for name in files:
            shutil.copy(source / name, project / "labelled")
        opened.append(desk := Case.at(project))
        desk.said = result.output
        desk.look()
        return desk

    yield run
    for desk in opened:
        desk.close()
