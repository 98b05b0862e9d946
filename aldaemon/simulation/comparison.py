"""Several seeds and strategies, each against random selection with the same seed."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev

import numpy as np
from msgspec import Struct

from aldaemon.config.settings import Recipe
from aldaemon.simulation.judging import judge
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from aldaemon.simulation.runs import Run, Step


class Spread(Struct):
    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(fmean(values), stdev(values) if len(values) > 1 else 0.0)


class StrategySummary(Struct):
    """One strategy over all seeds, each at its stop or, if none came, at its last round."""

    strategy: str
    seeds: int
    labelled: Spread
    score: Spread
    random_score: Spread  # with as many labels
    random_labelled: Spread | None  # to reach the same score; None if some seed never did


def record_baseline(
    recipe: Recipe,
    material: Material,
    rivals: Sequence[Run],
    max_labels: int | None,
    watch: Callable[[Step], None],
) -> Run:
    """Select at random until the labels and the scores of the `rivals` are both matched."""
    most_labels = max(run.steps[-1].point.size for run in rivals)
    best_score = max(_end(run)[1] for run in rivals)
    reached = False

    def matched(step: Step) -> bool:
        nonlocal reached
        watch(step)
        reached = reached or step.score >= best_score
        return reached and step.point.size >= most_labels

    return record(recipe, material, max_labels, past_stop=True, watch=matched)


def by_strategy(runs: Sequence[Run]) -> dict[str, list[Run]]:
    groups: dict[str, list[Run]] = {}
    for run in runs:
        groups.setdefault(run.recipe.selection.strategy, []).append(run)
    return groups


def summarise_strategies(runs: Sequence[Run]) -> list[StrategySummary]:
    groups = by_strategy(runs)
    baselines = groups.pop("random", [])
    found = []
    for strategy, group in groups.items() if baselines else ():
        pairs = [(_end(run), baseline) for run, baseline in zip(group, baselines, strict=False)]
        needed = [labels_to_reach(baseline, score) for (_, score), baseline in pairs]
        found.append(
            StrategySummary(
                strategy,
                len(pairs),
                Spread.of([labelled for (labelled, _), _ in pairs]),
                Spread.of([score for (_, score), _ in pairs]),
                Spread.of([score_at(baseline, labelled) for (labelled, _), baseline in pairs]),
                Spread.of(list(filter(None, needed))) if all(needed) else None,
            )
        )
    return found


def labels_to_reach(run: Run, score: float) -> int | None:
    return next((step.point.size for step in run.steps if step.score >= score), None)


def score_at(run: Run, labelled: int) -> float:
    sizes, scores = zip(*((step.point.size, step.score) for step in run.steps), strict=True)
    return float(np.interp(labelled, sizes, scores))


def _end(run: Run) -> tuple[int, float]:
    stop, last = judge(run).stop, run.steps[-1]
    return (stop.labelled, stop.score) if stop else (last.point.size, last.score)
