"""The runs of the stopping benchmark. Each is recorded once; the rules are replayed on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from pathlib import Path

from aldaemon.config.settings import Recipe
from aldaemon.simulation import Material, Run, load_runs, record, save_runs
from benchmarks.corpora import SPAN_CORPORA, Dataset, load
from benchmarks.noise import with_noise

BATCHES = ("10", "50", "1%")
NOISE = (0.0, 0.1)
MOST_TEST, MOST_TEST_SENTENCES = 3000, 700
# The most pool items for each of BATCHES, so that every run can go on to the end of its pool.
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


@dataclass(frozen=True)
class Case:
    corpus: str
    batch: str
    noise: float
    seed: int

    def prepare(self, corpora: Path) -> tuple[Recipe, Material]:
        most = _POOLS[self.corpus][BATCHES.index(self.batch)]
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
    dataset = load(corpora, name, most, MOST_TEST_SENTENCES if name in SPAN_CORPORA else MOST_TEST)
    return dataset, dataset.material(dataset.recipe())
