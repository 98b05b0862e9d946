"""python -m benchmarks.models CORPORA: CPU time to train each model, and to score a pool."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import numpy as np

from aldaemon.config.sections import Model
from aldaemon.learning.models import fit_classifier
from aldaemon.learning.tasks import task_for
from benchmarks import print_table
from benchmarks.corpora import load

Result = TypeVar("Result")

MODELS: dict[str, dict[str, Any]] = {
    "linear-svm": {},
    "maxent": {"kind": "maxent"},
    "BLR, Gaussian": {"kind": "bayesian-logistic"},
    "BLR, Laplace": {"kind": "bayesian-logistic", "prior": "laplace"},
    "gaussian-svm": {"kind": "gaussian-svm"},
    "scikit-learn's LogisticRegression": {
        "kind": "sklearn.linear_model.LogisticRegression",
        "params": {"C": 10},
    },
}
# The corpus, its features, and the number of labels.
CASES = (
    ("mr", "words", 200),
    ("mr", "words", 8000),
    ("mr", "words+embeddings", 2000),
    ("20newsgroups", "words", 2000),
    ("dblp_titles", "words", 30_000),
)
POOL = 100_000


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return work(), time.process_time() - started


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(corpora: Path) -> None:
    """Print milliseconds to train / to score 100,000 rows, scaled from the test set."""
    rows = []
    for name, features, count in CASES:
        dataset = load(corpora, name, count)
        recipe = dataset.recipe(features={"kind": features})
        material, task = dataset.material(recipe), task_for(recipe)
        members = task.encode(material.pool, material.labels, task.classes(material.labels))
        matrix, test, few = material.pool.matrix, material.test.matrix, np.arange(50)
        cells = []
        for settings in MODELS.values():
            fit = partial(fit_classifier, Model(**settings), exclusive=True, seed=0)
            fit(matrix.take(few), members[few]).scores(test.take(few)).best()  # loads its code
            model, training = _timed(partial(fit, matrix, members))
            model.scores(test.take(few))
            scores, scoring = _timed(partial(model.scores, test))
            scoring += _timed(scores.best)[1]
            cells.append(f"{1000 * training:,.0f} / {1000 * scoring * POOL / len(test):,.0f}")
        rows.append([f"{name}, {features}, {count:,}", *cells])
    print_table(["Corpus, features, labels", *MODELS], rows)


if __name__ == "__main__":
    main()
