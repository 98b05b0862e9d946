"""What `simulate` prints, as JSON or as tables, including the comparison with random selection."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from rich import box
from rich.console import RenderableType
from rich.table import Table

from aldaemon.simulation.judging import Mark, final_mark, judge, judge_every_rule
from aldaemon.simulation.runs import Run, by_strategy


class Spread(Struct):
    mean: float
    sd: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(fmean(values), stdev(values) if len(values) > 1 else 0.0)


class StrategySummary(Struct):
    """One strategy's results over all seeds, each at its stop or else at its last round."""

    strategy: str
    seeds: int
    labelled: Spread
    score: Spread
    random_score: Spread  # random selection's score with the same number of labels
    random_labelled: Spread | None  # the labels it needs for the same score, if all seeds reach it


def summarise_strategies(runs: Sequence[Run]) -> list[StrategySummary]:
    groups = by_strategy(runs)
    baselines = groups.pop("random", [])
    found = []
    for strategy, group in groups.items() if baselines else ():
        pairs = [
            (final_mark(run), baseline) for run, baseline in zip(group, baselines, strict=False)
        ]
        needed = [labels_to_reach(baseline, end.score) for end, baseline in pairs]
        found.append(
            StrategySummary(
                strategy,
                len(pairs),
                Spread.of([end.labelled for end, _ in pairs]),
                Spread.of([end.score for end, _ in pairs]),
                Spread.of([score_at(baseline, end.labelled) for end, baseline in pairs]),
                Spread.of(list(filter(None, needed))) if all(needed) else None,
            )
        )
    return found


def labels_to_reach(run: Run, score: float) -> int | None:
    return next((step.point.size for step in run.steps if step.score >= score), None)


def score_at(run: Run, labelled: int) -> float:
    sizes, scores = zip(*((step.point.size, step.score) for step in run.steps), strict=True)
    return float(np.interp(labelled, sizes, scores))


_ROUNDS_SHOWN = 20


def as_json(runs: Sequence[Run], *, rules: bool) -> dict[str, Any]:
    """Return the first run's figures and, if there are several, each run's and their comparison."""
    each = [_run_as_json(run, rules) for run in runs]
    if len(runs) == 1:
        return each[0]
    return each[0] | {"runs": each, "comparison": msgspec.to_builtins(summarise_strategies(runs))}


def _run_as_json(run: Run, rules: bool) -> dict[str, Any]:
    recipe, (stop, settled) = run.recipe, msgspec.structs.astuple(judge(run))
    rounds = [
        {
            "labelled": step.point.size,
            "confidence": step.point.confidence,
            "score": step.score,
            "contradiction": step.point.evidence.contradiction,
        }
        for step in run.steps
    ]
    figures = {
        "pool": run.pool,
        "rounds": rounds,
        "stop": msgspec.to_builtins(stop),
        "settled": settled and {"labelled": settled.labelled, "score": settled.score},
        "full_score": run.full_score,
        "fine_tuned": msgspec.to_builtins(run.fine_tuned),
        "strategy": recipe.selection.strategy,
        "seed": recipe.seed,
    }
    return figures | ({"rules": msgspec.to_builtins(judge_every_rule(run))} if rules else {})


def for_people(runs: Sequence[Run], *, rules: bool) -> Iterator[RenderableType]:
    run = runs[0]
    recipe, judgement = run.recipe, judge(run)
    unit = "tokens" if recipe.task == "spans" else "items"
    yield (
        f"{recipe.task}, {recipe.model.kind} on {recipe.features.kind}, "
        f"{recipe.selection.strategy} selection, seed {recipe.seed}"
    )
    yield _rounds(run)
    for name, mark in (("Settled", judgement.settled), ("Stopped", judgement.stop)):
        if mark:
            reason = f" ({mark.reason})" if name == "Stopped" else ""
            yield f"{name}{reason} at {_share(mark, run)} {unit}, score {mark.score:.4f}."
    if not judgement.stop:
        yield f"The run did not stop within {run.steps[-1].point.size:,} {unit}."
    if tuned := run.fine_tuned:
        is_used = tuned.trial and tuned.trial.is_better
        yield (
            f"Fine-tuning takes the last model's score to {tuned.score:.4f}."
            if is_used
            else "Fine-tuning did not clearly help on held-out labels, so it is not used."
        )
    if run.full_score is not None:
        yield f"The whole pool of {run.pool:,} {unit} scores {run.full_score:.4f}."
    if rules:
        yield _rules(run)
    if compared := summarise_strategies(runs):
        yield _comparison(compared)


def _table(*columns: str, named: bool = True) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, column in enumerate(columns):
        table.add_column(column, justify="left" if named and not number else "right")
    return table


def _share(mark: Mark, run: Run) -> str:
    return f"{mark.labelled:,} ({mark.labelled / run.pool:.0%})"


def _rounds(run: Run) -> Table:
    table = _table("round", "labelled", "confidence", "contradiction", "score", named=False)
    stride = -(-len(run.steps) // _ROUNDS_SHOWN)
    for step in [*run.steps[:-1:stride], run.steps[-1]]:
        point, contradiction = step.point, step.point.evidence.contradiction
        table.add_row(
            str(point.round),
            f"{point.size:,}",
            f"{point.confidence:.4f}",
            "" if contradiction is None else f"{contradiction:.2f}",
            f"{step.score:.4f}",
        )
    return table


def _rules(run: Run) -> Table:
    table = _table("rule", "stops at", "score", "against the whole pool")
    for name, mark in judge_every_rule(run).items():
        if mark is None:
            table.add_row(name, f"not by {run.steps[-1].point.size:,}")
        else:
            lost = "" if run.full_score is None else f"{mark.score - run.full_score:+.4f}"
            table.add_row(name, _share(mark, run), f"{mark.score:.4f}", lost)
    return table


def _comparison(compared: Sequence[StrategySummary]) -> Table:
    def cell(spread: Spread | None, form: str) -> str:
        if spread is None:
            return "not reached"
        return f"{spread.mean:{form}}" + (f" ± {spread.sd:{form}}" if spread.sd else "")

    table = _table("strategy", "seeds", "labels", "score", "random's score", "random needs")
    for row in compared:
        table.add_row(
            row.strategy,
            str(row.seeds),
            cell(row.labelled, ",.0f"),
            cell(row.score, ".3f"),
            cell(row.random_score, ".3f"),
            cell(row.random_labelled, ",.0f"),
        )
    return table
