"""Finding where the stopping rules would have ended a recorded run."""

from typing import get_args

from msgspec import Struct

from aldaemon.config.stopping import RuleName, Stopping, obstacle
from aldaemon.learning.stopping.curve import Point
from aldaemon.learning.stopping.rule import decide
from aldaemon.simulation.runs import Run, Step


class Mark(Struct):
    """A place in a run, such as its stop."""

    reason: str
    labelled: int  # tokens for spans, and otherwise items
    score: float


class Judgement(Struct):
    stop: Mark | None = None
    settled: Mark | None = None


class Judge:
    """Follows a run step by step, and records when it first stops and when it first settles."""

    def __init__(self, settings: Stopping, pool: int) -> None:
        self.judgement = Judgement()
        self._settings, self._pool = settings, pool
        self._curve: list[Point] = []

    def see(self, step: Step) -> None:
        found, point, reason = self.judgement, step.point, None
        if found.stop and (found.settled or not self._settings.guard):
            return
        if step.on_curve:
            self._curve.append(point)
            verdict = decide(self._curve, self._settings)
            reason = verdict.stop
            if verdict.settled and not found.settled:
                found.settled = Mark("settled", point.size, step.score)
        if self._settings.budget and point.labelled >= self._settings.budget:
            reason = reason or "budget"
        if point.size >= self._pool:
            reason = reason or "pool_exhausted"
        if reason and not found.stop:
            found.stop = Mark(reason, point.size, step.score)


def judge(run: Run, settings: Stopping | None = None) -> Judgement:
    """Apply these stopping settings to a run. By default, the run's own settings are used."""
    follower = Judge(settings or run.recipe.stopping, run.pool)
    for step in run.steps:
        follower.see(step)
    return follower.judgement


def judge_every_rule(run: Run) -> dict[str, Mark | None]:
    """Return where each applicable rule would stop the run by itself, or None if it never would.

    Rules from other papers are applied as published, without the guard. Thresholds come from the
    run's settings.
    """
    recipe = run.recipe
    own = {"rules": ["confidence"], "guard": True, "when_settled": False}
    variants = {
        "default": own,
        "when-settled": own | {"when_settled": True},
        "bare-falls": own | {"guard": False},
    }
    for rule in get_args(RuleName):
        if rule != "confidence" and not obstacle(rule, recipe.task, recipe.model, recipe.selection):
            variants[rule] = {"rules": [rule], "guard": False}
    stops = {
        name: judge(run, recipe.stopping.model_copy(update=update | {"budget": None})).stop
        for name, update in variants.items()
    }
    return {
        name: stop if stop and stop.reason != "pool_exhausted" else None
        for name, stop in stops.items()
    }


def final_mark(run: Run) -> Mark:
    """Return the run's stop, or its last round if it never stopped."""
    last = run.steps[-1]
    return judge(run).stop or Mark("last_round", last.point.size, last.score)
