"""python -m benchmarks.encoders.speed CORPORA

Compares embedding with sentence-transformers, which must be installed, on the same cores.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from aldaemon.encoders import Encoders
from aldaemon.learning.features import chunks
from benchmarks import print_table
from benchmarks.corpora import load
from benchmarks.speed.rig import timed

MODELS = (
    "Xenova/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)
TEXTS = {"trec6": 600, "mr": 300, "20newsgroups": 96}
TURNS = 3


def compare(corpora: Path, name: str, corpus: str) -> list[object]:
    from sentence_transformers import SentenceTransformer

    dataset = load(corpora, corpus, TEXTS[corpus], 1)
    recipe, items = dataset.recipe(features={"encoder": name}), [item for item, _ in dataset.pool]
    encoders = Encoders(recipe, Path())
    peer = SentenceTransformer(name.replace("Xenova", "sentence-transformers"), device="cpu")
    peer.max_seq_length = recipe.features.max_tokens
    ways: list[Callable[[], object]] = [
        lambda: [encoders(chunk) for chunk in chunks(recipe, items)],
        partial(peer.encode, [item.text for item in items], prompt=encoders.choices[0].prefix),
    ]
    encoders(items[:8])
    peer.encode(["Loading is not timed."])
    turns = [list(map(timed, ways)) for _ in range(TURNS)]
    ours, theirs = (len(items) / median(seconds) for seconds in zip(*turns, strict=True))
    return [name.split("/")[1], corpus, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    corpora = parser.parse_args().corpora
    print_table(
        ["Model", "Corpus", "Texts a second", "sentence-transformers", "Ratio"],
        (compare(corpora, name, corpus) for name in MODELS for corpus in TEXTS),
    )


if __name__ == "__main__":
    main()
