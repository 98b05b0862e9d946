"""The default span model and strategy against random selection, on word features alone."""

from benchmarks.papers import Bench
from benchmarks.papers.span_common import TITLES, Curve, Study, plot_curves

RANDOM_WORDS = 120_000
# For each corpus: the words in a batch, the most words to label, and the number of seeds.
_PLANS = {
    "conll2003": (2000, 50_000, 3),
    "conll2000": (8000, 88_000, 1),
    "gum_mentions": (12_000, 120_000, 1),
}
_HEADER = ("Corpus", "Whole-pool F1", "Random's F1 at 120,000 words", "Batch")
_STRATEGIES = {"default": True, "diversify = false": False}


def run(bench: Bench) -> None:
    rows, panels = [], {}
    for corpus, (batch, most, seeds) in _PLANS.items():
        study = Study(bench, f"defaults-{corpus}", corpus, {}, pos=False)
        baselines = [
            study.run(
                "random",
                RANDOM_WORDS,
                seed=seed,
                full_score=not seed,
                strategy="random",
                batch_words=RANDOM_WORDS // 6,
            )
            for seed in range(seeds)
        ]
        curves = {"random": Curve.of(*baselines)}
        goal = curves["random"].scores[-1]
        shares = []
        for name, diversify in _STRATEGIES.items():
            runs = [
                study.run(
                    "varied" if diversify else "plain",
                    most,
                    seed=seed,
                    batch_words=batch,
                    diversify=diversify,
                )
                for seed in range(seeds if diversify else 1)
            ]
            curves[name] = Curve.of(*runs)
            shares.append(", ".join(_share(Curve.of(run), goal, most) for run in runs))
        whole = 100 * (baselines[0].full_score or 0)
        rows.append((TITLES[corpus], f"{whole:.1f}", f"{goal:.1f}", f"{batch:,}", *shares))
        panels[TITLES[corpus]] = curves
    bench.table("Defaults: share of random's words, by seed", (*_HEADER, *_STRATEGIES), rows)
    plot_curves(panels, bench.images / "spans-defaults.png", (10_000, RANDOM_WORDS))


def _share(curve: Curve, goal: float, most: int) -> str:
    words = curve.words_for(goal)
    return f"{words / RANDOM_WORDS:.0%}" if words else f"> {most / RANDOM_WORDS:.0%}"
