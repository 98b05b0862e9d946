"""What each round measures for the stopping rules."""

import zlib
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.config.rules import obstacle
from aldaemon.learning.arrays import Ints
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.plan import Evidence, RoundRequest
from aldaemon.learning.trained import Trained


def measure(
    trained: Trained,
    previous: Trained | None,
    corpus: Corpus,
    request: RoundRequest,
    candidates: Ints | None = None,
) -> tuple[Evidence, bytes]:
    """The evidence, and the packed decisions that later rounds will compare theirs with.

    `candidates` are the pool's rows that the strategy ranks first, a batch of them.
    """
    prediction = trained.predict(corpus.take(request.confidence_rows))
    decisions = prediction.decisions.ravel().astype(np.int16)
    evidence = Evidence(confidence=float(prediction.confidence.mean(dtype=np.float64)))
    for name, packed in request.references.items():
        theirs = _unpack(packed)
        evidence.kappa[name] = trained.task.agreement(decisions, theirs)
        if name == "previous":
            evidence.signals["stability"] = _kappa_or_equality(
                evidence.kappa[name], decisions, theirs
            )
    if previous and request.fresh.rows:
        _judge_fresh_labels(evidence, previous, corpus.take(request.fresh.rows), request)
    if candidates is not None and len(candidates):
        _judge_candidates(evidence, trained, corpus.take(candidates))
    return evidence, zlib.compress(decisions.tobytes(), 1)


def _unpack(packed: bytes) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(packed), np.int16)


def _kappa_or_equality(kappa: float | None, ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """Kappa for the rival rules, to which equal predictions agree even if of one class."""
    return float(np.array_equal(ours, theirs)) if kappa is None else kappa


def _judge_fresh_labels(
    evidence: Evidence, previous: Trained, block: Block, request: RoundRequest
) -> None:
    """How the last point's model did on the labels that have come since."""
    members = previous.task.encode(block, request.fresh.labels, previous.classes)
    scores = previous.classifier.scores(block.matrix)
    prediction = previous.task.predict(scores, block, previous.classes)
    if previous.task.exclusive:
        wrong = ~members[np.arange(len(members)), prediction.decisions]
    else:
        wrong = members != prediction.decisions
    if request.previous_confidence:  # Vlachos, equation 2
        contradicted = float(prediction.confidence[wrong].sum(dtype=np.float64))
        evidence.contradiction = contradicted / request.previous_confidence
    evidence.signals["batch_errors"] = float(wrong.sum())
    if scores.probabilistic:
        evidence.signals["batch_entropy"] = 1 - float(prediction.confidence.min(initial=1))


def _judge_candidates(evidence: Evidence, trained: Trained, block: Block) -> None:
    recipe, task = trained.recipe, trained.task
    if not obstacle("empty-margin", recipe.task, recipe.model, recipe.selection):
        # Outside every one-against-all margin, the top two of several classes are 2 apart.
        width = 2 if task.exclusive and len(trained.classes) > 2 else 1
        evidence.signals["nearest_margin"] = float(trained.predict(block).confidence.min()) / width
    if trained.committee:
        votes = [
            task.predict(member.scores(block.matrix), block, trained.classes).decisions.ravel()
            for member in trained.committee
        ]
        evidence.signals["committee_kappa"] = fmean(
            _kappa_or_equality(task.agreement(*pair), *pair) for pair in combinations(votes, 2)
        )
