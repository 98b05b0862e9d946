"""python -m benchmarks.quality CORPORA

Measures how often the audit's interval covers the true score, and how many of the labels that
`review` lists are really wrong.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.quality.review import doubts
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Labelled, RoundRequest
from aldaemon.learning.trained import Trained
from aldaemon.simulation.replay import Material
from benchmarks import print_table
from benchmarks.corpora import SPAN_CORPORA, TEXT_CORPORA, load, with_noise

LABELS, BATCH, NOISE = 1000, 100, 0.1
AUDIT_SIZES, AUDITS = (50, 200), 2000
TOP = 20


def labelling(recipe: Recipe, material: Material) -> tuple[list[int], Trained]:
    """Label by the default strategy after a random batch. Return the rows and the last model."""
    corpus = Corpus([material.pool])
    rows = np.random.default_rng(recipe.seed).permutation(len(corpus))[:BATCH].tolist()
    while True:
        training = Labelled(rows, [material.labels[row] for row in rows])
        request = RoundRequest(len(rows) // BATCH, training, rows, [], BATCH)
        trained = train(recipe, corpus, request)
        if len(rows) >= LABELS:
            return rows, trained
        rows = rows + [pick.row for pick in conclude(trained, None, corpus, request).picks]


def audit_cells(trained: Trained, material: Material) -> list[str]:
    """Draw audit samples from the test set, with replacement, as if it were the population."""
    truth, predicted = material.test_labels, trained.suggest(material.test)[0]
    score = trained.task.score(truth, predicted)
    cells = [f"{100 * score:.1f}"]
    for size in AUDIT_SIZES:
        estimates = [
            estimate(
                trained.task,
                trained.classes,
                [truth[row] for row in rows],
                [predicted[row] for row in rows],
            )
            for rows in np.random.default_rng(0).integers(len(truth), size=(AUDITS, size)).tolist()
        ]
        cells.append(f"{fmean(each.low <= score <= each.high for each in estimates):.1%}")
        cells.append(f"±{50 * fmean(each.high - each.low for each in estimates):.1f}")
    return cells


def review_cells(
    recipe: Recipe, noisy: Material, clean: Material, rows: Sequence[int]
) -> list[object]:
    wrong = [noisy.labels[row] != clean.labels[row] for row in rows]
    found = doubts(recipe, noisy.pool.take(np.array(rows)), [noisy.labels[row] for row in rows])
    hits = [wrong[doubt.index] for doubt in found]
    shares = (fmean(hits[:TOP]), fmean(hits), sum(hits) / sum(wrong))
    return [f"{fmean(wrong):.0%}", len(found), *(f"{share:.0%}" for share in shares)]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", nargs="+", default=TEXT_CORPORA + SPAN_CORPORA, metavar="CORPUS")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    audits, reviews = [], []
    for name in options.only:
        dataset = load(options.corpora, name, *((3000, 1000) if name in SPAN_CORPORA else ()))
        recipe = dataset.recipe(seed=options.seed)
        clean = dataset.material(recipe)
        noisy = replace(clean, labels=with_noise(recipe, clean.labels, NOISE))
        rows, trained = labelling(recipe, noisy)
        audits.append([name, *audit_cells(trained, clean)])
        reviews.append([name, *review_cells(recipe, noisy, clean, rows)])
    sizes = [cell for size in AUDIT_SIZES for cell in (f"Covered, {size} items", "Width")]
    print_table(["Corpus", "True score", *sizes], audits)
    print_table(["Corpus", "Wrong labels", "Listed", f"Top {TOP}", "Precision", "Recall"], reviews)


if __name__ == "__main__":
    main()
