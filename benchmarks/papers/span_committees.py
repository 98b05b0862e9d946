"""Madnani's comparison of committees: metrics, views, weights and step sizes."""

from dataclasses import replace
from itertools import product
from typing import Any

from aldaemon.records import Span
from benchmarks.papers import Bench
from benchmarks.papers.span_common import TITLES, Curve, Study, plot_curves

STEP, END = 20_000, 60_000
RANDOM_END, RANDOM_SEEDS = 140_000, 3
_SETTINGS = {
    "model": {"kind": "maxent"},
    "selection": {"strategy": "committee", "batch_words": STEP},
}
_METRICS = ("confidence-sum", "confidence-difference", "f-measure", "macro-f-measure")
_HEADER = ("Selection", "F1 at 40,000 words", "60,000", "Share of random's words")


def run(bench: Bench) -> None:
    studies = {
        "PER": Study(bench, "committees-conll2003", "conll2003", _SETTINGS),
        "person": Study(bench, "committees-gum", "gum_mentions", _SETTINGS, rewrite=_unlevelled),
    }
    metrics, focused = {}, {}
    for person, study in studies.items():
        title = TITLES[study.corpus]
        curves = _report(study, f"{title}: metrics and views", _metrics(study))
        plotted = (
            "random",
            "confidence-sum, ",
            "confidence-difference, features",
            "f-measure, data",
        )
        metrics[title] = {name: curves[name] for name in curves if name.startswith(plotted)}
        _report(study, f"{title}: step sizes", _steps(study))
        focused[f"{title}: {person}"] = _weighted_category(study, person)
    focused["GUM: named mentions"] = _named_only(studies["person"])
    plot_curves(metrics, bench.images / "committees-metrics.png", (STEP, RANDOM_END))
    plot_curves(focused, bench.images / "committees-weights.png", (STEP, RANDOM_END))


def _without_pronouns(span: Span) -> Span | None:
    """The paper leaves them out, since they are easy and many."""
    return None if span.level == "pronominal" else span


def _unlevelled(span: Span) -> Span | None:
    return _without_pronouns(span) and Span(span.start, span.end, span.label)


def _curve(study: Study, name: str, **selection: Any) -> Curve:
    return Curve.of(study.run(name, END, **selection))


def _metrics(study: Study) -> dict[str, Curve]:
    curves = {
        f"{metric}, {views}": _curve(study, f"{metric}-{views}", metric=metric, views=views)
        for metric, views in product(_METRICS, ("features", "data"))
    }
    curves["f-measure, data, 3 mentions"] = _curve(
        study, "three-mentions", metric="f-measure", views="data", min_mentions=3
    )
    return curves


def _steps(study: Study) -> dict[str, Curve]:
    names = {10_000: "step-10000", STEP: "confidence-sum-features", 30_000: "step-30000"}
    return {
        f"{step:,} words": _curve(study, name, batch_words=step) for step, name in names.items()
    }


def _weighted_category(study: Study, category: str) -> dict[str, Curve]:
    study = replace(study, name=f"{study.name}-person", scored=lambda span: span.label == category)
    curves = {
        f"weight {weight}": _curve(study, f"weight-{weight}", category_weights={category: weight})
        for weight in (1, 2)
    }
    return _report(study, f"{TITLES[study.corpus]}: F1 of {category}", curves)


def _named_only(study: Study) -> dict[str, Curve]:
    study = replace(
        study,
        name=f"{study.name}-named",
        rewrite=_without_pronouns,
        scored=lambda span: span.level == "named",
    )
    curves = {
        "all levels": _curve(study, "all"),
        "named only": _curve(study, "only", level_weights={"nominal": 0}),
    }
    return _report(study, "GUM: F1 of named mentions", curves)


def _report(study: Study, title: str, curves: dict[str, Curve]) -> dict[str, Curve]:
    """Print the curves under random selection's, and return them all."""
    seeds = range(1 if study.scored else RANDOM_SEEDS)
    runs = [study.run("random", RANDOM_END, seed=seed, strategy="random") for seed in seeds]
    curves = {"random": Curve.of(*runs), **curves}
    rows = []
    for name, curve in curves.items():
        needed = curves["random"].words_for(curve.at(END))
        share = f"{END / needed:.0%}" if needed else f"< {END / RANDOM_END:.0%}"
        rows.append((name, *(f"{curve.at(at):.1f}" for at in (2 * STEP, END)), share))
    study.bench.table(title, _HEADER, rows)
    return curves
