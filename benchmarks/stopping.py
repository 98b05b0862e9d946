"""python -m benchmarks.stopping CORPORA RECORDINGS

Measures how many labels each stopping rule uses, and how much score it loses. Each run is recorded
once, and every rule is replayed on it.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from aldaemon.config.stopping import Stopping
from aldaemon.simulation import judge
from aldaemon.simulation.judging import Mark
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from aldaemon.simulation.runs import Run
from benchmarks import cached_run, print_table
from benchmarks.corpora import SPAN_CORPORA, TEXT_CORPORA, Dataset, load, with_noise

BATCHES = ("10", "50", "1%")
NOISE = (0.0, 0.1)
MOST_TEST, MOST_TEST_SENTENCES = 3000, 700
# The pool's size for each of BATCHES, small enough for every run to reach its end.
_POOLS = {
    "trec6": (3000, 6000, 3000),
    "sms_spam": (5000, 5000, 3000),
    "mr": (4000, 9000, 9000),
    "dblp_titles": (2500, 8000, 12_000),
    "tweet_emoji": (1500, 4000, 3000),
    "20newsgroups": (1000, 3500, 2000),
    "reuters21578": (1000, 3500, 2000),
    "conll2000": (400, 1200, 500),
    "conll2003": (800, 2500, 1500),
    "gum_mentions": (400, 1200, 500),
}
HINDSIGHT_POINTS = 0.5
RULES = {
    "default": Stopping(),
    "bare falls": Stopping(guard=False),
    "small-text": Stopping(rules=["stabilising-predictions"], guard=False),
}
_REPORTED = ("default", "settled advice", "bare falls", "small-text", "hindsight")


@dataclass(frozen=True)
class Case:
    corpus: str
    batch: str
    noise: float
    seed: int

    def run(self, corpora: Path) -> Run:
        most = _POOLS[self.corpus][BATCHES.index(self.batch)]
        dataset, material = _featurised(corpora, self.corpus, most)
        size = round(len(dataset.pool) / 100) if self.batch == "1%" else int(self.batch)
        recipe = dataset.recipe(seed=self.seed, selection={"batch_size": size})
        noisy = replace(material, labels=with_noise(recipe, material.labels, self.noise))
        run = record(recipe, noisy, past_stop=True)
        run.full_score = run.steps[-1].score
        return run


@lru_cache(maxsize=1)
def _featurised(corpora: Path, name: str, most: int) -> tuple[Dataset, Material]:
    dataset = load(corpora, name, most, MOST_TEST_SENTENCES if name in SPAN_CORPORA else MOST_TEST)
    return dataset, dataset.material(dataset.recipe())


class Outcome(NamedTuple):
    """A rule that never fires uses the whole pool, and loses nothing."""

    reason: str | None = None
    used: float = 1
    lost: float = 0


def outcomes(run: Run) -> dict[str, Outcome]:
    full = run.steps[-1].score
    judged = {name: judge(run, settings) for name, settings in RULES.items()}
    marks = {name: judgement.stop for name, judgement in judged.items()}
    marks["settled advice"] = judged["default"].settled
    enough = next(step for step in run.steps if 100 * (full - step.score) <= HINDSIGHT_POINTS)
    marks["hindsight"] = Mark("hindsight", enough.point.size, enough.score)
    return {
        name: Outcome(mark.reason, mark.labelled / run.pool, 100 * (full - mark.score))
        if mark and mark.labelled < run.pool
        else Outcome()
        for name, mark in marks.items()
    }


def summary(runs: Sequence[dict[str, Outcome]], rule: str) -> list[object]:
    own = [run[rule] for run in runs]
    easy = [run[rule] for run in runs if run["hindsight"].used < 0.5]
    return [
        rule,
        f"{fmean(each.used for each in own):.1%}",
        f"{fmean(each.lost for each in own):.2f}",
        f"{max(each.lost for each in own):.1f}",
        sum(each.lost > 2 for each in own),
        sum(not each.reason for each in own),
        f"{sum(not each.reason for each in easy)} of {len(easy)}",
    ]


def print_by(title: str, key: Callable[[Case], str], found: dict[Case, dict[str, Outcome]]) -> None:
    """Print the share of the pool used, the mean loss and the worst loss, for each group."""
    rules, rows = _REPORTED, []
    for group in dict.fromkeys(map(key, found)):
        runs = [run for case, run in found.items() if key(case) == group]
        cells = [" / ".join(map(str, summary(runs, rule)[1:4])) for rule in rules]
        reasons = [run["default"].reason for run in runs]
        counts = (reasons.count(reason) for reason in ("confidence_fell", "settled", None))
        rows.append([group, *cells, " / ".join(map(str, counts))])
    print_table([title, *rules, "default: fell / settled / never"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recordings", type=Path, help="runs are saved here and reused")
    parser.add_argument("--only", nargs="+", default=TEXT_CORPORA + SPAN_CORPORA, metavar="CORPUS")
    parser.add_argument("--seeds", nargs="+", type=int, default=(0, 1, 2))
    options = parser.parse_args()
    found = {}
    for values in product(options.only, BATCHES, NOISE, options.seeds):
        case, name = Case(*values), "-".join(map(str, values))
        make = partial(case.run, options.corpora)
        found[case] = outcomes(cached_run(options.recordings, name, make))
    header = ["Pool used", "Mean loss", "Worst", "Over 2", "Never fired", "Never, where easy"]
    rows = [summary(list(found.values()), rule) for rule in _REPORTED]
    print_table([f"Rule ({len(found)} runs)", *header], rows)
    print_by("Corpus", lambda case: case.corpus, found)
    print_by("Batch", lambda case: case.batch, found)
    print_by("Noise", lambda case: f"{case.noise:.0%}", found)
    for case, run in found.items():
        for rule in ("default", "settled advice"):
            if run[rule].lost > 2:
                print(f"{rule} lost {run[rule].lost:.1f}: {case}")


if __name__ == "__main__":
    main()
