"""The time of a round, compared with other libraries. They take turns, one round each."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aldaemon import Predictor, load_model
from aldaemon.artifacts.features import stored_features
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import RoundRequest
from aldaemon.ledger import Ledger
from benchmarks import print_table
from benchmarks.speed.peers import PlainLoop, SmallText, as_scipy
from benchmarks.speed.rig import Rig, milliseconds, rig_for, timed
from benchmarks.speed.workloads import Workload, from_corpus, spliced

ROUNDS = 9
_TIMED = ("ours", "maths", "plain", "hinge", "slicing", "small-text")
HEADER = (
    *("Pool", "Labels", "aldaemon, ms", "of which maths", "Plain loop", "hinge", "slicing"),
    *("small-text", "Times faster than the best", "Scores: ours / plain / small-text"),
)


def run(corpora: Path, scratch: Path, only: str = "") -> None:
    makers = {
        "mr": partial(from_corpus, corpora, "mr", scratch, 2000),
        "20newsgroups": partial(from_corpus, corpora, "20newsgroups", scratch, 2000),
        "tweets": partial(from_corpus, corpora, "tweet_emoji", scratch, 5000, 45_000),
        "million": partial(spliced, corpora, 1_000_000, scratch, 5000),
        # About 100,000 labelled words.
        "spans": partial(from_corpus, corpora, "conll2003", scratch, 6900),
        "embeddings": partial(
            from_corpus,
            corpora,
            "tweet_emoji",
            scratch,
            2000,
            features={"kind": "words+embeddings"},
        ),
    }
    print_table(HEADER, (_compare(make()) for name, make in makers.items() if only in ("", name)))


def _compare(workload: Workload) -> list[object]:
    times = defaultdict(list)
    with rig_for(workload) as rig, rig.running():
        rig.warm_up()
        model = load_model(rig.project.root)
        corpus = stored_features(rig.project, model.space_name)
        assert corpus is not None
        pool, trained = Block.stack(corpus.blocks), model.trained
        with Ledger(rig.project.ledger) as ledger:
            ids = [stored.item.id for stored in ledger.items.at_rows(range(len(pool)))]
        labels = [workload.labels[int(item_id)] for item_id in ids]
        classes = trained.task.encode(pool, labels, trained.classes).argmax(axis=1)
        plain, hinge = PlainLoop(pool, classes), PlainLoop(pool, classes, loss="hinge", tol=0.01)
        rows = np.array(_request(rig).training.rows)
        small_text = SmallText(pool, classes, np.unique(rows)) if pool.offsets is None else None
        for _ in range(ROUNDS):
            times["ours"].append(rig.round())
            request = _request(rig)
            rows = np.array(request.training.rows)
            times["maths"].append(timed(partial(_maths, model, corpus, request)))
            times["plain"].append(timed(partial(plain.round, rows)))
            times["hinge"].append(timed(partial(hinge.round, rows)))
            times["slicing"].append(timed(partial(plain.round, rows, slicing=True)))
            if small_text:
                times["small-text"].append(timed(small_text.round))
        model = load_model(rig.project.root)
        scores = _scores(
            workload, model, [plain.model, *([small_text.model] if small_text else [])]
        )
    medians = {name: milliseconds(seconds) for name, seconds in times.items()}
    ours, _, *peers = medians.values()
    return [
        f"{workload.title}, {model.recipe.features.kind}",
        f"{int(pool.sizes[rows].sum()):,}",
        *(medians.get(name, "–") for name in _TIMED),
        f"{min(peers) / ours:.1f}",
        " / ".join(f"{score:.3f}" for score in scores),
    ]


def _request(rig: Rig) -> RoundRequest:
    with Ledger(rig.project.ledger) as ledger:
        training, held = ledger.labels.training()[0], ledger.items.reserved("confidence")
        return RoundRequest(1, training, training.rows, held, len(rig.batch))


def _maths(model: Predictor, corpus: Corpus, request: RoundRequest) -> None:
    conclude(train(model.recipe, corpus, request), model.trained, corpus, request)


def _scores(workload: Workload, model: Predictor, peers: list[Any]) -> list[float]:
    """Every model's margins go through the same decoder and measure."""
    trained, task = model.trained, model.trained.task
    test = model.featurise([item for item, _ in workload.test])
    truth = [label for _, label in workload.test]
    scores = [task.score(truth, trained.suggest(test)[0])]
    for peer in peers:
        margins = peer.decision_function(as_scipy(test))
        margins = np.outer(margins, [-0.5, 0.5]) if margins.ndim == 1 else margins
        values = np.full((len(margins), len(trained.classes)), -1, np.float32)
        values[:, peer.classes_] = margins
        prediction = task.predict(Scores(values), test)
        scores.append(task.score(truth, task.decode(prediction, test, trained.classes)))
    return scores
