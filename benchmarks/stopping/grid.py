"""The runs of the stopping benchmark. Each is recorded once; the rules are replayed on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path

from aldaemon.config import Recipe
from aldaemon.simulation import Material, Run, load_runs, record, save_runs
from benchmarks.corpora import Dataset, load
from benchmarks.noise import with_noise

BATCHES = ("10", "50", "1%")
NOISE = (0.0, 0.1)
MOST_TEST = 3000
# The most pool items for each of BATCHES, so that every run can go on to the end of its pool.
_POOLS = {
    "trec6": (3000, 6000, 3000),
    "sms_spam": (5000, 5000, 3000),
    "mr": (4000, 9000, 9000),
    "dblp_titles": (2500, 8000, 12_000),
    "tweet_emoji": (1500, 4000, 3000),
    "20newsgroups": (1200, 3500, 3000),
    "reuters21578": (1200, 3500, 3000),
}
_SPAN_POOLS = (800, 2500, 2000)
_SPAN_TEST = 1000


@dataclass(frozen=True)
class Case:
    corpus: str
    batch: str
    noise: float
    seed: int

    def prepare(self, corpora: Path) -> tuple[Recipe, Material]:
        most = _POOLS.get(self.corpus, _SPAN_POOLS)[BATCHES.index(self.batch)]
        dataset, material = _featurised(corpora, self.corpus, most)
        size = round(len(dataset.pool) / 100) if self.batch == "1%" else int(self.batch)
        recipe = dataset.recipe(seed=self.seed, selection={"batch_size": size})
        return recipe, replace(material, labels=with_noise(recipe, material.labels, self.noise))

    def run(self, corpora: Path, recordings: Path) -> Run:
        path = recordings / f"{self.corpus}-{self.batch}-{self.noise}-{self.seed}.json"
        if not path.exists():
            recipe, material = self.prepare(corpora)
            run = record(recipe, material, past_stop=True)
            run.full_score = run.steps[-1].score
            recordings.mkdir(parents=True, exist_ok=True)
            save_runs(path, [run])
        return load_runs(path)[0]


def cases(corpora: Sequence[str], seeds: Sequence[int]) -> Iterator[Case]:
    return (Case(*values) for values in product(corpora, BATCHES, NOISE, seeds))


@lru_cache(maxsize=1)
def _featurised(corpora: Path, name: str, most: int) -> tuple[Dataset, Material]:
    dataset = load(corpora, name, most, MOST_TEST if name in _POOLS else _SPAN_TEST)
    return dataset, dataset.material(dataset.recipe())
