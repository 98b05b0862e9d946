"""What the span experiments share: corpora, recorded runs, learning curves and their plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
from matplotlib.figure import Figure

from aldaemon.config.loading import merged
from aldaemon.config.settings import Recipe
from aldaemon.learning.tasks.spans import Spans, spans_in
from aldaemon.learning.trained import Trained
from aldaemon.records import Annotation, Item, Label, Span
from aldaemon.simulation.inputs import Examples
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material, by_token
from aldaemon.simulation.runs import Run
from benchmarks import cached_run
from benchmarks.corpora import read_records
from benchmarks.papers import Bench

Rewrite: TypeAlias = Callable[[Span], Span | None]  # None drops the span

TITLES = {"conll2000": "CoNLL-2000", "conll2003": "CoNLL-2003", "gum_mentions": "GUM"}


@dataclass
class _Focused(Material):
    counts: Callable[[Span], bool] = lambda _: True

    def score(self, trained: Trained) -> float:
        truth, predicted = (
            [tuple(filter(self.counts, spans_in(label))) for label in labels]
            for labels in (self.test_labels, trained.suggest(self.test)[0])
        )
        return trained.task.score(truth, predicted)


@dataclass
class Study:
    """Experiments on one corpus, which is featurised only if a run has not been recorded yet."""

    bench: Bench
    name: str
    corpus: str
    settings: Mapping[str, Any]
    pos: bool = True
    rewrite: Rewrite = lambda span: Span(span.start, span.end, span.label)
    scored: Callable[[Span], bool] | None = None  # the spans that F1 counts, if not all

    def run(
        self,
        name: str,
        most_words: int | None,
        *,
        seed: int = 0,
        past_stop: bool = True,
        full_score: bool = False,
        **selection: Any,
    ) -> Run:
        def make() -> Run:
            recipe = self._recipe(seed=seed, selection=selection)
            run = record(recipe, self.material, most_words, past_stop=past_stop)
            run.full_score = self.material.full_score(recipe) if full_score else None
            return run

        return cached_run(self.bench.runs, f"{self.name}-{name}-{seed}", make)

    @cached_property
    def material(self) -> Material:
        # CoNLL-2000 has no development split.
        test = "test" if self.corpus == "conll2000" else "dev"
        recipe = self._recipe()
        material = Material.featurise(recipe, self._examples("train"), self._examples(test))
        if self.scored:
            material = _Focused(**vars(material), counts=self.scored)
        return by_token(recipe, material)

    def _recipe(self, **changes: Any) -> Recipe:
        always = {"task": "spans", "features": {"kind": "words"}}
        return Recipe.model_validate(merged(self.settings, always | changes))

    def _examples(self, split: str) -> Examples:
        examples: list[tuple[Item, Label]] = []
        for entry in read_records(self.bench.corpora / self.corpus / f"{split}.jsonl.gz"):
            item = Item(entry["id"], tokens=entry["tokens"], pos=entry["pos"] if self.pos else None)
            answer = {"spans": entry["spans"]} if "spans" in entry else {"tags": entry["tags"]}
            spans = spans_in(Spans().check(msgspec.convert(answer, Annotation), item))
            examples.append((item, tuple(filter(None, map(self.rewrite, spans)))))
        return examples


class Curve(NamedTuple):
    """F1 in points against labelled words, joined by straight lines."""

    words: list[float]
    scores: list[float]

    @classmethod
    def of(cls, *runs: Run) -> Self:
        """Average the runs, round by round."""
        rounds = list(zip(*(run.steps for run in runs), strict=False))
        return cls(
            [float(np.mean([step.point.size for step in steps])) for steps in rounds],
            [100 * float(np.mean([step.score for step in steps])) for steps in rounds],
        )

    def at(self, words: float) -> float:
        return float(np.interp(words, self.words, self.scores))

    def words_for(self, score: float) -> float | None:
        """Return the number of words at which the curve first reaches this score, if it does."""
        reached = next((at for at, own in enumerate(self.scores) if own >= score), None)
        if reached is None:
            return None
        segment = slice(max(reached - 1, 0), reached + 1)
        return float(np.interp(score, self.scores[segment], self.words[segment]))


def plot_curves(
    panels: Mapping[str, Mapping[str, Curve]], path: Path, words: Sequence[int]
) -> None:
    """Draw a panel for each title, from `words[0]` to `words[1]` labelled words."""
    figure = Figure(figsize=(3.6 * len(panels), 3.3), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for name, curve in curves.items():
            shown = [0.98 * words[0] <= at <= 1.02 * words[1] for at in curve.words]
            style = {"color": "#8c8c8c", "linestyle": "--"} if name == "random" else {}
            thousands, scores = np.array(curve.words)[shown] / 1000, np.array(curve.scores)[shown]
            axes.plot(thousands, scores, label=name, **style)
        axes.set_title(title, fontsize=10, loc="left")
        axes.set(xlabel="labelled words, thousands", ylabel="F1")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=8, frameon=False, loc="lower right")
    figure.savefig(path, dpi=90)
