"""The pools that are timed, each with the right answer for every item."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from aldaemon.records import Item, Label
from aldaemon.simulation.inputs import Examples
from benchmarks.corpora import load


@dataclass
class Workload:
    title: str
    pool: Path  # its ids are the positions in `labels`
    labels: list[Label]
    test: Examples
    labelled: int  # items at the start
    settings: dict[str, Any] = field(default_factory=dict)

    def answer(self, item_id: str) -> dict[str, Any]:
        label = self.labels[int(item_id)]
        return {"id": item_id, "label" if isinstance(label, str) else "spans": label}


def from_corpus(
    corpora: Path, name: str, scratch: Path, labelled: int, from_test: int = 0, **settings: Any
) -> Workload:
    """`from_test` moves that many test items into the pool, to make it bigger."""
    dataset = load(corpora, name, None, None)
    pool, test = dataset.pool + dataset.test[:from_test], dataset.test[from_test:]
    order = np.random.default_rng(0).permutation(len(pool)).tolist()
    path, labels = _write(scratch / f"{name}.jsonl", (pool[number] for number in order))
    settings = {"task": dataset.task, "features": {"kind": "words"}, **settings}
    return Workload(f"{name}, {len(labels):,} items", path, labels, test, labelled, settings)


def spliced(corpora: Path, size: int, scratch: Path, labelled: int) -> Workload:
    """Make any number of distinct texts, by joining halves of film reviews with the same label."""
    dataset = load(corpora, "mr", None, None)
    halves: dict[Label, list[tuple[str, str]]] = {}
    for item, label in dataset.pool:
        words = item.display_text.split()
        middle = len(words) // 2
        halves.setdefault(label, []).append((" ".join(words[:middle]), " ".join(words[middle:])))

    def examples() -> Iterator[tuple[Item, Label]]:
        sides, choices = list(halves), min(map(len, halves.values()))
        for pair in np.random.default_rng(0).choice(2 * choices**2, size, replace=False):
            first, second = divmod(int(pair) // 2, choices)
            side = halves[label := sides[pair % 2]]
            yield Item("", f"{side[first][0]} {side[second][1]}"), label

    path, labels = _write(scratch / f"spliced-{size}.jsonl", examples())
    settings = {"task": "single-label", "features": {"kind": "words"}}
    return Workload(f"spliced mr, {size:,} items", path, labels, dataset.test, labelled, settings)


def repeated(corpora: Path, name: str, size: int, scratch: Path, labelled: int) -> Workload:
    """Make any number of distinct sentences, by ending each of a corpus's with a serial number."""
    dataset = load(corpora, name, None, None)
    examples = (
        (Item("", tokens=[*(item.tokens or ()), str(number)]), label)
        for number, (item, label) in enumerate(islice(cycle(dataset.pool), size))
    )
    path, labels = _write(scratch / f"repeated-{size}.jsonl", examples)
    title = f"repeated {name}, {size:,} items"
    return Workload(title, path, labels, dataset.test, labelled, {"task": dataset.task})


def _write(path: Path, examples: Iterator[tuple[Item, Label]]) -> tuple[Path, list[Label]]:
    labels: list[Label] = []
    with path.open("wb") as file:
        for item, label in examples:
            content = {"tokens": item.tokens} if item.tokens else {"text": item.text}
            file.write(msgspec.json.encode({"id": str(len(labels)), **content}) + b"\n")
            labels.append(label)
    return path, labels
