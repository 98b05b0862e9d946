"""python -m benchmarks.encoders.service CORPORA PART

`waiting` times the first batches of new projects, with each version of the features. `size`
measures the memory and disk of large pools.
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from aldaemon.encoders.architectures import depth_of
from aldaemon.encoders.catalogue import KNOWN, Choice, default_encoders
from aldaemon.encoders.lookup import ARCHITECTURE, locate
from benchmarks import print_table
from benchmarks.speed.growth import megabytes
from benchmarks.speed.rig import milliseconds, rig_for
from benchmarks.speed.workloads import Workload, from_corpus, repeated, spliced

CORPORA = ("mr", "20newsgroups", "sentiment_fr", "conll2003")
TURNS, LATER_BATCHES = 3, 2


def first_batches(workload: Workload, version: int) -> tuple[float, float]:
    """Return the seconds to the first batch, and to the slower of the next two."""
    workload = replace(workload, settings=workload.settings | {"features": {"version": version}})
    with rig_for(workload) as rig:
        started = time.perf_counter()
        with rig.running():
            rig.await_batch()
            return time.perf_counter() - started, max(rig.round() for _ in range(LATER_BATCHES))


def waiting(corpora: Path, scratch: Path) -> None:
    def row(corpus: str) -> list[str]:
        workload = from_corpus(corpora, corpus, scratch, 0)
        turns = [(*first_batches(workload, 1), *first_batches(workload, 2)) for _ in range(TURNS)]
        old, old_later, new, new_later = map(median, zip(*turns, strict=True))
        return [workload.title, f"{old:.1f} → {new:.1f}", f"{old_later:.1f} → {new_later:.1f}"]

    print_table(["Pool", "First batch, s", "Slower of the next two, s"], map(row, CORPORA))


def one_layer(task: str, scratch: Path) -> str:
    """Cut the default encoder to one layer. Its features are as large, and come far sooner."""
    name = default_encoders(task, english=True)[-1]
    files = locate(Choice(name, KNOWN[name].revision, KNOWN[name].files), scratch)
    folder, settings = scratch / task, files.settings(ARCHITECTURE)
    folder.mkdir()
    for path in (files.weights, files.tokenizer):
        (folder / path.name).symlink_to(path)
    settings |= {"num_hidden_layers": 1}
    assert depth_of(settings) == 1
    (folder / ARCHITECTURE).write_text(json.dumps(settings))
    return str(folder)


def sizes(corpora: Path, scratch: Path) -> Iterator[list[object]]:
    for workload in (
        repeated(corpora, "conll2003", 100_000, scratch, 1000),
        spliced(corpora, 1_000_000, scratch, 5000),
    ):
        task = workload.settings["task"]
        features: dict[str, Any] = {"encoder": one_layer(task, scratch), "fine_tune": False}
        features |= {} if task == "spans" else {"max_tokens": 8}
        with rig_for(replace(workload, settings={"task": task, "features": features})) as rig:
            with rig.running():
                rig.warm_up()
                rounds = milliseconds([rig.round() for _ in range(9)])
                peak = max(megabytes(process, "VmHWM") for process in rig.workers())
            yield [workload.title, rounds, peak, rig.state_megabytes()]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("part", choices=["waiting", "size"])
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if options.part == "waiting":
            waiting(options.corpora, Path(scratch))
        else:
            header = ["Pool", "Round, ms", "Worker's peak, MB", "state/, MB"]
            print_table(header, sizes(options.corpora, Path(scratch)))


if __name__ == "__main__":
    main()
