"""Recorded runs, and the files that `simulate --record` saves them in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from aldaemon.config.loading import validated
from aldaemon.config.settings import Recipe
from aldaemon.errors import AldaemonError
from aldaemon.learning.round_types import Trial
from aldaemon.learning.stopping.curve import Point


class Step(Struct, omit_defaults=True):
    point: Point
    score: float
    # This is false for a short last batch, which does not count towards the stopping rule.
    on_curve: bool = True


class FineTuned(Struct):
    score: float  # of the model that users would get, whether or not it includes the tuned encoder
    trial: Trial | None


class Run(Struct):
    """Each round's evidence for the stopping rules, and its score on the test set."""

    settings: dict[str, Any]
    pool: int  # the pool's size, in tokens for spans and otherwise in items
    steps: list[Step]
    full_score: float | None = None
    fine_tuned: FineTuned | None = None  # for the last round

    @property
    def recipe(self) -> Recipe:
        return validated(Recipe, self.settings, source="the recorded run")


class _Recording(Struct):
    version: Literal[1]
    runs: list[Run]


def save_runs(path: Path, runs: Sequence[Run]) -> None:
    path.write_bytes(msgspec.json.encode(_Recording(1, list(runs))))


def load_runs(path: Path) -> list[Run]:
    try:
        runs = msgspec.json.decode(path.read_text("utf-8-sig"), type=_Recording).runs
    except OSError as error:
        raise AldaemonError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise AldaemonError(f"{path}: not a file that --record wrote: {error}") from None
    if not runs or not all(run.steps and run.pool > 0 for run in runs):
        raise AldaemonError(f"{path}: holds no run, or a run without rounds")
    return runs


def by_strategy(runs: Sequence[Run]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.recipe.selection.strategy, []).append(run)
    return groups
