"""Vlachos's text classification experiments, with Reuters-21578 standing in for RCV1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from PIL import Image

from aldaemon.simulation import judge, plots
from aldaemon.simulation.judging import judge_every_rule
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from aldaemon.simulation.runs import Run
from aldaemon.simulation.summary import labels_to_reach
from benchmarks import cached_run
from benchmarks.corpora import Dataset, load
from benchmarks.papers import Bench

FREQUENT, RARE = "earn", "oilseed"  # 37% and 1.6% of the pool
NOISY = "mr"  # film reviews, since Reuters-21578 holds few documents that contradict the rest
SEEDS = (0, 1, 2)
MODELS = {
    "linear SVM": {"kind": "linear-svm"},
    "Gaussian SVM": {"kind": "gaussian-svm"},
    "BLR, Gaussian prior": {"kind": "bayesian-logistic"},
    "BLR, Laplace prior": {"kind": "bayesian-logistic", "prior": "laplace"},
    "maxent": {"kind": "maxent"},
}
RULES = (
    "bare-falls",
    "default",
    "when-settled",
    "empty-margin",
    "low-entropy",
    "stabilising-predictions",
)


@dataclass(frozen=True)
class Experiment:
    topic: str
    model: str
    step: float = 0.01  # of the pool
    extent: float = 0.5

    @property
    def seeds(self) -> Sequence[int]:
        # It is far slower than the others.
        return SEEDS[:1] if self.model == "Gaussian SVM" else SEEDS

    @property
    def cells(self) -> tuple[str, str, str]:
        return self.topic, self.model, f"{100 * self.step:g}%"


EXPERIMENTS = [
    experiment
    for topic in (FREQUENT, RARE)
    for experiment in (
        Experiment(topic, "linear SVM", step=0.001, extent=0.3),
        *(Experiment(topic, model) for model in MODELS),
    )
] + [Experiment(NOISY, model, extent=1) for model in ("linear SVM", "maxent")]


def run(bench: Bench) -> None:
    active = {
        each: [_run(bench, each, "uncertainty", seed) for seed in each.seeds]
        for each in EXPERIMENTS
    }
    random = {each: [_run(bench, each, "random", SEEDS[0])] for each in EXPERIMENTS}
    named = ("topic", "model", "batch")
    bench.table(
        "Three falls, bare",
        (*named, "stops at", "F1 there", "best F1", "whole pool"),
        [(*each.cells, *_stopping(runs)) for each, runs in active.items()],
    )
    bench.table(
        "Share of the pool needed to come within a point of the whole pool's F1",
        (*named, "uncertainty", "random"),
        [(*each.cells, _needed(active[each]), _needed(random[each])) for each in EXPERIMENTS],
    )
    bench.table(
        "Every rule on the same runs: mean share of the pool, and worst F1 against the whole pool",
        (*named, *RULES),
        [(*each.cells, *_rules(runs)) for each, runs in active.items()],
    )
    for topic in (FREQUENT, RARE, NOISY):
        rows = {
            each.model: {"uncertainty": active[each], "random": random[each]}
            for each in EXPERIMENTS
            if each.topic == topic and each.step == 0.01
        }
        _plot(rows, bench.images / f"vlachos-{topic}.png")


@cache
def _topic(corpora: Path, topic: str) -> tuple[Dataset, Material]:
    dataset = load(corpora, NOISY) if topic == NOISY else _against_the_rest(corpora, topic)
    return dataset, dataset.material(dataset.recipe(features={"kind": "words"}))


def _against_the_rest(corpora: Path, topic: str) -> Dataset:
    reuters = load(corpora, "reuters21578")
    pool, test = (
        [(item, topic if topic in labels else "other") for item, labels in split]
        for split in (reuters.pool, reuters.test)
    )
    return Dataset(topic, "single-label", list(pool), list(test))


def _run(bench: Bench, experiment: Experiment, strategy: str, seed: int) -> Run:
    def make() -> Run:
        dataset, material = _topic(bench.corpora, experiment.topic)
        pool = len(dataset.pool)
        batch = round(experiment.step * pool)
        recipe = dataset.recipe(
            seed=seed,
            features={"kind": "words"},
            model=MODELS[experiment.model],
            selection={"strategy": strategy, "batch_size": batch, "diversify": False},
            stopping={"guard": False},
        )
        made = record(
            recipe, material, batch * int(experiment.extent * pool / batch), past_stop=True
        )
        made.full_score = material.full_score(recipe)
        return made

    words = (experiment.topic, *MODELS[experiment.model].values(), experiment.step, strategy, seed)
    return cached_run(bench.runs, "-".join(map(str, words)), make)


def _stopping(runs: Sequence[Run]) -> Iterator[str]:
    stops = [judge(run).stop for run in runs]
    yield ", ".join(f"{stop.labelled / runs[0].pool:.1%}" if stop else "–" for stop in stops)
    yield ", ".join(f"{100 * stop.score:.1f}" if stop else "–" for stop in stops)
    yield f"{100 * fmean(max(step.score for step in run.steps) for run in runs):.1f}"
    yield f"{100 * fmean(run.full_score or 0 for run in runs):.1f}"


def _needed(runs: Sequence[Run]) -> str:
    needed = [labels_to_reach(run, (run.full_score or 0) - 0.01) for run in runs]
    shares = [
        (labels or run.steps[-1].point.size) / run.pool
        for labels, run in zip(needed, runs, strict=True)
    ]
    return ("" if all(needed) else "over ") + f"{fmean(shares):.1%}"


def _rules(runs: Sequence[Run]) -> Iterator[str]:
    judged = [(judge_every_rule(run), run) for run in runs]
    for rule in RULES:
        fired = [(stop, run) for stops, run in judged if (stop := stops.get(rule))]
        if not fired:
            yield "never" if rule in judged[0][0] else ""
            continue
        share = fmean(stop.labelled / run.pool for stop, run in fired)
        worst = min(stop.score - (run.full_score or 0) for stop, run in fired)
        count = "" if len(fired) == len(runs) else f" ({len(fired)} of {len(runs)})"
        yield f"{share:.0%}, {100 * worst:+.1f}{count}"


def _plot(rows: dict[str, dict[str, list[Run]]], path: Path) -> None:
    figure = Figure(figsize=(11, 2.3 * len(rows)), layout="constrained")
    for panels, (model, groups) in zip(figure.subplots(len(rows), 3), rows.items(), strict=True):
        plots.draw(panels, groups)
        panels[0].set_ylabel(model)
    figure.legend(handles=plots.legend(groups), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=80)
    with Image.open(path) as image:  # a palette makes the file a third of the size
        image.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(path, optimize=True)
