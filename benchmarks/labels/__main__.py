"""python -m benchmarks.labels CORPORA RECORDINGS"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from math import inf
from pathlib import Path
from statistics import fmean, median
from typing import Any, TypeAlias

import small_text

from aldaemon.simulation.replay import Material, replay
from benchmarks import print_table
from benchmarks.corpora import TEXT_CORPORA, Dataset, load
from benchmarks.labels import peers
from benchmarks.labels.peers import BATCH, Problem

SEEDS = (20, 21, 22)
EARLY, LATE = 250, 1000
OURS: dict[str, dict[str, Any]] = {
    "ours, words": {"features": {"kind": "words"}},
    "ours, random": {"selection": {"strategy": "random"}},
    "ours, not spread": {"selection": {"diversify": False}},
    "ours": {},
}
STRATEGIES = {
    "single-label": {
        "breaking ties": small_text.BreakingTies(),
        "least confidence": small_text.LeastConfidence(),
    },
    # small-text's only multi-label strategy takes seconds a round on a whole pool.
    "multi-label": {
        "inconsistency": small_text.SubsamplingQueryStrategy(
            small_text.CategoryVectorInconsistencyAndRanking(pbar=None), subsample_size=1000
        )
    },
}

Method: TypeAlias = Callable[[int], Iterator[float]]


def our_scores(dataset: Dataset, material: Material, name: str, seed: int) -> Iterator[float]:
    batches = 0
    for step in replay(dataset.recipe(seed=seed, **OURS[name]), material):
        while (batches := batches + 1) * BATCH < step.point.labelled:
            yield 0.0  # there was no model yet
        yield step.score


def mean_curve(path: Path, method: Method, target: float = inf) -> list[float]:
    """Return the seeds' mean score after each batch, until EARLY and the target, or until LATE."""
    if not path.exists():
        curve = []
        for scores in islice(zip(*map(method, SEEDS), strict=False), LATE // BATCH):
            curve.append(fmean(scores))
            if len(curve) * BATCH >= EARLY and max(curve) >= target:
                break
        path.write_text(json.dumps(curve))
    return list(json.loads(path.read_text()))


def labels_needed(curve: list[float], target: float) -> float:
    return next((BATCH * (at + 1) for at, score in enumerate(curve) if score >= target), inf)


def curves(dataset: Dataset, recordings: Path) -> dict[str, list[float]]:
    def curve(name: str, method: Method, target: float = inf) -> list[float]:
        return mean_curve(recordings / f"{dataset.name} {name}.json", method, target)

    featurise = cache(lambda kind: dataset.material(dataset.recipe(features={"kind": kind})))
    material = featurise("words+embeddings")
    problems = {
        "its features": Problem.with_tfidf(dataset, material),
        "our features": Problem.with_our_features(dataset, material),
    }
    usual = partial(peers.scores, problems["its features"], peers.margin_sampling)
    found = {"baseline": curve("baseline", usual)}
    target = found["baseline"][-1]
    for features, problem in problems.items():
        tried = []
        for name, strategy in STRATEGIES[dataset.task].items():
            method = partial(peers.scores, problem, peers.small_text(strategy))
            tried.append(curve(f"{name}, {features}", method, target))
        found[f"small-text, {features}"] = min(
            tried, key=lambda scores: (labels_needed(scores, target), -scores[EARLY // BATCH - 1])
        )
    for name, settings in OURS.items():
        own = featurise(dataset.recipe(**settings).features.kind)
        found[name] = curve(name, partial(our_scores, dataset, own, name))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recordings", type=Path, help="curves are saved here and reused")
    parser.add_argument("--only", nargs="+", default=TEXT_CORPORA, metavar="CORPUS")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # scikit-learn warns about classes with one example
    options.recordings.mkdir(parents=True, exist_ok=True)
    found = [curves(load(options.corpora, name), options.recordings) for name in options.only]
    targets = [each["baseline"][-1] for each in found]
    rows = [["target score", *(f"{100 * target:.1f}" for target in targets), ""]]
    for name in found[0]:
        needed = [labels_needed(each[name], each["baseline"][-1]) for each in found]
        counts = [f"{n:.0f}" if n < inf else f">{LATE}" for n in (*needed, median(needed))]
        rows.append([name, *counts])
    print_table(["Labels needed", *options.only, "median"], rows)
    for labels in (EARLY, LATE):
        at = labels // BATCH - 1
        whole = [name for name in found[0] if all(len(each[name]) > at for each in found)]
        rows = [[name, *(f"{100 * each[name][at]:.1f}" for each in found)] for name in whole]
        print_table([f"Score at {labels}", *options.only], rows)


if __name__ == "__main__":
    main()
