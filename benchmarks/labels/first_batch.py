"""python -m benchmarks.labels.first_batch CORPORA

Measures how many rare classes the first batch finds, and how long it takes to select.
"""

import argparse
import time
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from aldaemon.encoders import Encoders
from aldaemon.learning.round_types import SAMPLE_ITEMS, Labelled, RoundRequest
from aldaemon.learning.sample_round import sample_round
from aldaemon.learning.tasks import task_for
from benchmarks import print_table
from benchmarks.corpora import load

SEEDS, BATCH = range(3), 50
# Reuters topics that cover 0.7% to 2.5% of the pool. Each is described only by its name.
RARE = ("coffee", "gold", "sugar", "ship", "cocoa")
WAYS: dict[str, dict[str, Any]] = {
    "random": {"selection": {"diversify": False}},
    "default": {},
    "with descriptions": {"features": {"descriptions": {name: name for name in RARE}}},
}


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    dataset = load(parser.parse_args().corpora, "reuters21578")
    encoder, task = Encoders(dataset.recipe(), Path()), task_for(dataset.recipe())
    request = RoundRequest(1, Labelled(), [], [], BATCH)
    rows = []
    for way, settings in WAYS.items():
        found, seconds = [], []
        for seed in SEEDS:
            drawn = np.random.default_rng(seed).permutation(len(dataset.pool))[:SAMPLE_ITEMS]
            items, labels = zip(*(dataset.pool[row] for row in drawn.tolist()), strict=True)
            start = time.process_time()
            picks = sample_round(dataset.recipe(**settings), items, request, encoder).picks
            seconds.append(time.process_time() - start)
            found.append({name for pick in picks for name in task.names(labels[pick.row])})
        topics, rare = fmean(map(len, found)), fmean(len(names & {*RARE}) for names in found)
        rows.append([way, f"{topics:.1f}", f"{rare:.1f}", f"{min(seconds):.1f}"])
    print_table(["First batch", "Topics found", f"Of {len(RARE)} rare ones", "CPU seconds"], rows)


if __name__ == "__main__":
    main()
