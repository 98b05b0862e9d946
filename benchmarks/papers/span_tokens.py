"""Vlachos's Table 1 for entities and chunks: selecting single tokens, until three falls."""

from statistics import fmean

from aldaemon.records import Span
from aldaemon.simulation import judge
from aldaemon.simulation.plots import plot
from aldaemon.simulation.runs import Run
from benchmarks.papers import Bench
from benchmarks.papers.span_common import Curve, Study

SEEDS = 3
_SETTINGS = {"selection": {"unit": "token"}, "stopping": {"guard": False}}
_HEADER = ("Task", "Batch", "Stop, mean (range)", "F1 at the stop", "Lowest", "Whole pool")
_PAPER_HEADER = ("Paper: stop", "F1 at the stop", "Best F1")


def run(bench: Bench) -> None:
    def any_entity(span: Span) -> Span:
        return Span(span.start, span.end, "entity")

    binary = Study(bench, "tokens-binary", "conll2003", _SETTINGS, rewrite=any_entity)
    entities = Study(bench, "tokens-entities", "conll2003", _SETTINGS)
    chunks = Study(bench, "tokens-chunks", "conll2000", _SETTINGS)
    experiments = (
        ("Entity or not", binary, "1%", 2036, ("9%", "91.77", "92.31")),
        ("Entity or not", binary, "0.1%", 204, ("5%", "91.51", "91.96")),
        ("Four entity classes", entities, "1%", 2036, ("28%", "80.24", "80.28")),
        ("Chunks", chunks, "1%", 2117, ("24%", "91.40", "91.53")),
    )
    rows, savings = [], []
    for title, study, share, batch, paper in experiments:
        rows.append((title, share, *_stops(study, batch), *paper))
        if share == "1%":
            savings.append((title, *_against_random(study, batch)))
    bench.table("Tokens: where the bare rule stops", (*_HEADER, *_PAPER_HEADER), rows)
    header = ("Task", "F1 at 5% of the pool", "Random", "F1 at 10%", "Random")
    bench.table("Tokens: against random selection", header, savings)


def _to_the_stop(study: Study, batch: int, seed: int) -> Run:
    return study.run(
        str(batch), None, seed=seed, past_stop=False, full_score=not seed, batch_size=batch
    )


def _stops(study: Study, batch: int) -> tuple[str, ...]:
    runs = [_to_the_stop(study, batch, seed) for seed in range(SEEDS)]
    stops = [stop for run in runs if (stop := judge(run).stop)]
    shares = [stop.labelled / runs[0].pool for stop in stops]
    return (
        f"{fmean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})",
        f"{100 * fmean(stop.score for stop in stops):.2f}",
        f"{100 * min(stop.score for stop in stops):.2f}",
        f"{100 * (runs[0].full_score or 0):.2f}",
    )


def _against_random(study: Study, batch: int) -> list[str]:
    active = _to_the_stop(study, batch, 0)
    random = study.run("random", active.steps[-1].point.size, strategy="random", batch_size=batch)
    plot({"uncertainty": [active], "random": [random]}, study.bench.images / f"{study.name}.png")
    return [f"{Curve.of(run).at(at * batch):.2f}" for at in (5, 10) for run in (active, random)]
