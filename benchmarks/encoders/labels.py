"""python -m benchmarks.encoders.labels CORPORA RECORDINGS

Compares the default features with version 1, which has one English encoder and none for spans.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from aldaemon.learning.tasks import task_for
from aldaemon.simulation.recording import record
from aldaemon.simulation.runs import Run
from benchmarks import cached_run, print_table
from benchmarks.corpora import SPAN_CORPORA, TEXT_CORPORA, Dataset, load

TEXTS = (*TEXT_CORPORA, "banking77", "sentiment_fr")
SPANS = (*SPAN_CORPORA, "wnut17")
SEEDS = (20, 21, 22)
POOL, TEST = 3000, 1200
OLD = {"features": {"version": 1}}
_TEXT_COUNTS, _WORD_COUNTS = (50, 100, 250, 500, 1000), (1000, 3300, 10_000, 20_000)


def declared(dataset: Dataset) -> dict[str, Any]:
    task = task_for(dataset.recipe())
    return {"labels": sorted({name for _, label in dataset.pool for name in task.names(label)})}


def runs_of(dataset: Dataset, name: str, settings: dict[str, Any], folder: Path) -> list[Run]:
    material = cache(lambda: dataset.material(dataset.recipe(**settings)))
    most = (_WORD_COUNTS if dataset.task == "spans" else _TEXT_COUNTS)[-1]

    def run(seed: int) -> Run:
        recipe = dataset.recipe(seed=seed, **settings)
        recorded = record(recipe, material(), most, past_stop=True)
        recorded.full_score = material().full_score(recipe) if seed == SEEDS[0] else None
        return recorded

    return [cached_run(folder, f"{dataset.name}-{name}-{one}", partial(run, one)) for one in SEEDS]


def score_at(runs: list[Run], size: int) -> float:
    """Return the seeds' mean score, in points. Between rounds it is interpolated."""
    curves = ([(step.point.size, step.score) for step in run.steps] for run in runs)
    return 100 * fmean(np.interp(size, *np.array(curve).T) for curve in curves)


def report(found: dict[str, dict[str, list[Run]]], counts: tuple[int, ...], goal: int) -> None:
    """`goal` is the count at which version 1's score is the one to reach."""
    rows, needed = [], []
    sizes = range(counts[0], counts[-1] + 1, 50 if counts == _TEXT_COUNTS else 100)
    for corpus, runs in found.items():
        old, new = runs["old"], runs["new"]
        reached = [size for size in sizes if score_at(new, size) >= score_at(old, goal)]
        needed.append(min(reached, default=np.inf))
        scores = [f"{score_at(old, size):.1f} → {score_at(new, size):.1f}" for size in counts]
        whole = " → ".join(f"{100 * (each[0].full_score or 0):.1f}" for each in (old, new))
        worst = {
            name: min(score_at(each, size) - score_at(old, size) for size in sizes)
            for name, each in runs.items()
            if name != "old"
        }
        lowest = " / ".join(f"{gain:+.1f}" for gain in worst.values())
        undeclared = f"{score_at(runs.get('undeclared', new), counts[1]):.1f}"
        rows.append([f"`{corpus}`", *scores, whole, needed[-1], lowest, undeclared])
    more = ["Whole pool", f"To match {goal:,}", "Least gain", f"Undeclared, {counts[1]:,}"]
    print_table(["Corpus", *(f"{count:,}" for count in counts), *more], rows)
    print(f"Median to match {goal:,}: {median(needed):,}\n")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recordings", type=Path, help="runs are saved here and reused")
    parser.add_argument("--only", nargs="+", default=TEXTS + SPANS, metavar="CORPUS")
    options = parser.parse_args()
    texts: dict[str, dict[str, list[Run]]] = {}
    spans: dict[str, dict[str, list[Run]]] = {}
    for corpus in options.only:
        dataset = load(options.corpora, corpus, POOL, TEST)
        setups: dict[str, dict[str, Any]] = {"old": OLD, "new": {}}
        if dataset.task != "spans":
            setups |= {"new": declared(dataset), "undeclared": {}}
        (spans if dataset.task == "spans" else texts)[corpus] = {
            name: runs_of(dataset, name, settings, options.recordings)
            for name, settings in setups.items()
        }
    if texts:
        report(texts, _TEXT_COUNTS, 500)
    if spans:
        report(spans, _WORD_COUNTS, 10_000)


if __name__ == "__main__":
    main()
