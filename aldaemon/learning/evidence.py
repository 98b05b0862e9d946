"""What each round measures on the confidence set, for the stopping rules to read."""

import zlib
from dataclasses import replace
from itertools import combinations
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.config.stopping import obstacle
from aldaemon.learning.arrays import Ints
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.round_types import Evidence, RoundRequest
from aldaemon.learning.tasks import Prediction
from aldaemon.learning.trained import Trained


def measure(
    trained: Trained,
    previous: Trained | None,
    corpus: Corpus,
    request: RoundRequest,
    candidates: Ints | None = None,
) -> tuple[Evidence, bytes]:
    """Return the evidence, and this model's compressed decisions for later rounds to compare.

    `candidates` are the rows that the strategy ranks first, as many as a batch holds.
    """
    block = corpus.take_cached(request.confidence_rows)
    prediction = trained.predict(block)
    decisions = prediction.decisions.ravel().astype(np.int16)
    evidence = Evidence(float(prediction.confidence.mean(dtype=np.float64)), tuning=trained.tuning)
    for name, packed in request.references.items():
        theirs = np.frombuffer(zlib.decompress(packed), np.int16)
        evidence.kappa[name] = trained.task.agreement(decisions, theirs)
        evidence.change[name] = expected_change(trained, block, prediction, theirs)
        if name == "previous":
            evidence.signals["stability"] = _plain_kappa(evidence.kappa[name], decisions, theirs)
    if previous and request.fresh.rows:
        _score_new_labels(evidence, previous, corpus.take(request.fresh.rows), request)
    recipe = trained.recipe
    has_margin = not obstacle("empty-margin", recipe.task, recipe.model, recipe.selection)
    if has_margin and candidates is not None and len(candidates):
        evidence.signals["nearest_margin"] = _nearest_margin(trained, corpus.take(candidates))
    if trained.committee:
        evidence.signals["committee_agreement"] = _committee_agreement(trained, block)
    return evidence, zlib.compress(decisions.tobytes(), 1)


def expected_change(
    trained: Trained, block: Block, prediction: Prediction, earlier: NDArray[Any]
) -> float:
    """Estimate, without labels, how much score the model has gained over an earlier one.

    `earlier` holds that model's flattened decisions on the block. A changed decision counts for
    nothing on the boundary, and as a sure gain outside the margin. The total is divided by the
    number of decisions that the task's score depends on.
    """
    decisions = prediction.decisions.ravel()
    confidence = prediction.confidence.ravel()[decisions != earlier]
    if trained.classifier.scores(block.matrix.take(np.arange(1))).probabilistic:
        confidence = np.sqrt(confidence)  # near a tie, entropy falls with the square of the lead
    if not trained.task.exclusive:
        counted = 2 * int(np.count_nonzero(decisions))
    elif block.offsets is not None:
        counted = int(np.count_nonzero(decisions))  # the tokens inside spans
    elif len(trained.classes) == 2:
        counted = 2 * int(np.bincount(decisions, minlength=2).min())
    else:
        counted = len(decisions)
    # If few decisions count, it proves little that none changed, so at least one is assumed.
    gained = max(float(np.minimum(confidence, 1).sum(dtype=np.float64)), 1)
    return gained / max(counted, 1)


def _plain_kappa(kappa: float | None, ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """Fall back on Cohen's kappa where the task gives none, since published criteria need it."""
    if kappa is not None:
        return kappa
    if np.array_equal(ours, theirs):
        return 1.0
    classes = int(max(ours.max(), theirs.max())) + 1
    our_counts, their_counts = (np.bincount(side, minlength=classes) for side in (ours, theirs))
    by_chance = float(our_counts @ their_counts) / len(ours) ** 2
    return (float(np.mean(ours == theirs)) - by_chance) / (1 - by_chance)


def _score_new_labels(
    evidence: Evidence, previous: Trained, block: Block, request: RoundRequest
) -> None:
    """Measure how the previous point's model did on the labels that have arrived since."""
    members = previous.task.encode(block, request.fresh.labels, previous.classes)
    scores = previous.classifier.scores(block.matrix)
    prediction = previous.task.predict(scores, block)
    wrong = prediction.mistakes(members)
    if request.previous_confidence:  # Vlachos, equation 2
        contradicted = float(prediction.confidence[wrong].sum(dtype=np.float64))
        evidence.contradiction = contradicted / request.previous_confidence
    evidence.signals["batch_errors"] = float(wrong.sum())
    if scores.probabilistic:
        evidence.signals["batch_entropy"] = 1 - float(prediction.confidence.min(initial=1))


def _nearest_margin(trained: Trained, block: Block) -> float:
    """Return the lowest confidence, on a scale where the edge of the SVM's margin is 1."""
    # Outside every one-against-all margin, the top two of several classes are 2 apart.
    edge = 2 if trained.task.exclusive and len(trained.classes) > 2 else 1
    return float(trained.predict(block).confidence.min()) / edge


def _committee_agreement(trained: Trained, block: Block) -> float:
    votes = [
        replace(trained, classifier=member).predict(block).decisions.ravel().astype(np.int16)
        for member in trained.committee
    ]
    pairs = combinations(votes, 2)
    return fmean(_plain_kappa(trained.task.agreement(*pair), *pair) for pair in pairs)
