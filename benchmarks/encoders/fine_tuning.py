"""python -m benchmarks.encoders.fine_tuning CORPORA RECORDINGS

Needs the torch extra, and with --setfit the setfit package too. SetFit is trained once, on the
labels that aldaemon chose.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.simulation.replay import replay
from benchmarks import print_table
from benchmarks.corpora import Dataset, load
from benchmarks.encoders.labels import OLD, POOL, SEEDS, TEST, TEXTS, declared

LABELS = 300


def last_model(dataset: Dataset, seed: int, *, old: bool) -> tuple[Trained, list[int], float]:
    recipe, models = dataset.recipe(seed=seed, **OLD if old else declared(dataset)), []
    material = dataset.material(recipe)
    *_, last = replay(recipe, material, LABELS, on_model=lambda *model: models.append(model))
    trained, rows = models[-1]
    return trained, rows, last.score


def ours(dataset: Dataset, seed: int) -> dict[str, float]:
    trained, rows, frozen = last_model(dataset, seed, old=False)
    material, started = dataset.material(trained.recipe), time.process_time()
    seconds = 0.0

    def note_time() -> None:
        nonlocal seconds
        seconds = time.process_time() - started

    tuned = material.fine_tuned(trained, rows, note_time)
    used = bool(tuned.trial and tuned.trial.is_better)
    old = last_model(dataset, seed, old=True)[2]
    return {"old": old, "frozen": frozen, "tuned": tuned.score, "used": used, "seconds": seconds}


def setfit(dataset: Dataset, seed: int) -> dict[str, float]:
    from datasets import Dataset as Table
    from setfit import SetFitModel, Trainer, TrainingArguments

    trained, rows, _ = last_model(dataset, seed, old=False)
    texts = [dataset.pool[row][0].display_text for row in rows]
    codes = [trained.classes.index(str(dataset.pool[row][1])) for row in rows]
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    started = time.process_time()
    with TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, num_iterations=10, seed=seed, save_strategy="no")
        Trainer(model, arguments, Table.from_dict({"text": texts, "label": codes})).train()
    seconds = time.process_time() - started
    found = np.asarray(model.predict([item.display_text for item, _ in dataset.test]))
    predicted = [trained.classes[code] for code in found]
    score = task_for(trained.recipe).score([label for _, label in dataset.test], predicted)
    return {"score": score, "seconds": seconds}


def recorded(path: Path, measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    if not path.exists():
        path.write_text(json.dumps(measure()))
    return dict(json.loads(path.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recordings", type=Path, help="results are saved here and reused")
    parser.add_argument("--only", nargs="+", default=TEXTS, metavar="CORPUS")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--setfit", action="store_true")
    options = parser.parse_args()
    options.recordings.mkdir(parents=True, exist_ok=True)
    method, rows = setfit if options.setfit else ours, []
    for name in options.only:
        dataset = load(options.corpora, name, POOL, TEST)
        runs = [
            recorded(
                options.recordings / f"{name}-{method.__name__}-{seed}.json",
                partial(method, dataset, seed),
            )
            for seed in options.seeds
        ]
        means = {key: fmean(run[key] for run in runs) for key in runs[0]}
        rows.append(
            [
                name,
                *(f"{mean * (1 if key == 'seconds' else 100):.1f}" for key, mean in means.items()),
            ]
        )
    print_table([f"At {LABELS} labels", *means], rows)


if __name__ == "__main__":
    main()
