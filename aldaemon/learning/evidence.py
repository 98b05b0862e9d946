"""What each round measures for the stopping rules."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.corpus import Corpus
from aldaemon.learning.plan import Evidence, RoundRequest
from aldaemon.learning.trained import Trained


def measure(
    trained: Trained, previous: Trained | None, corpus: Corpus, request: RoundRequest
) -> tuple[Evidence, bytes]:
    """The evidence, and the packed decisions that later rounds will compare theirs with."""
    prediction = trained.predict(corpus.take(request.confidence_rows))
    decisions = prediction.decisions.ravel().astype(np.int16)
    evidence = Evidence(confidence=float(prediction.confidence.mean(dtype=np.float64)))
    for name, packed in request.references.items():
        evidence.kappa[name] = trained.task.agreement(decisions, _unpack(packed))
    if previous and request.previous_confidence:
        evidence.contradiction = (
            _contradiction(previous, corpus, request) / request.previous_confidence
        )
    return evidence, zlib.compress(decisions.tobytes(), 1)


def _unpack(packed: bytes) -> NDArray[Any]:
    return np.frombuffer(zlib.decompress(packed), np.int16)


def _contradiction(previous: Trained, corpus: Corpus, request: RoundRequest) -> float:
    """The numerator of Vlachos's equation 2: confidence in the new labels that it got wrong."""
    block = corpus.take(request.fresh.rows)
    members = previous.task.encode(block, request.fresh.labels, previous.classes)
    prediction = previous.predict(block)
    if previous.task.exclusive:
        wrong = ~members[np.arange(len(members)), prediction.decisions]
    else:
        wrong = members != prediction.decisions
    return float(prediction.confidence[wrong].sum(dtype=np.float64))
