"""Turning the vectors of one or more encoders into a few hundred eight-bit features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Part, Stored, unit_length
from aldaemon.learning.compiled import in_parallel
from aldaemon.learning.models.linear import dot_rows

# The number of features, and their length beside the word features' length of 1.
_FOR_TEXTS = (512, 1.2)
_FOR_TOKENS = (384, 1.8)
# A text is moved towards its nearest sampled texts. Texts of a kind then lie closer together, so
# each label says more about the unlabelled ones.
_MOST_NEIGHBOURS = 10
_SAMPLED_PER_NEIGHBOUR = 200
_PULL = 0.7
_SAME_TEXT = 0.98  # a cosine similarity. A sampled text must not be its own neighbour.
_ROWS_AT_ONCE = 256


@dataclass
class Projection(Stored):
    """The principal components of a sample of the pool, with each encoder given its weight."""

    centre: Floats
    axes: Floats  # [feature, column of the embeddings]
    anchors: NDArray[np.float16]  # the sampled texts' features; none for tokens
    length: float

    @classmethod
    def fit(cls, embeddings: Floats, parts: Sequence[Part], *, of_tokens: bool) -> Self:
        count, length = _FOR_TOKENS if of_tokens else _FOR_TEXTS
        if not len(embeddings):  # no sampled item has a token
            embeddings = np.zeros((1, embeddings.shape[1]), np.float32)
        centre = embeddings.mean(axis=0)
        edges = np.cumsum([part.width for part in parts])[:-1]
        variances = np.split(embeddings.var(axis=0), edges)
        scales = np.concatenate(list(map(_scales, variances, parts)))
        sample = unit_length((embeddings - centre) * scales)
        axes = np.linalg.svd(sample, full_matrices=False)[2][:count]
        anchors = unit_length(sample[: 0 if of_tokens else None] @ axes.T).astype(np.float16)
        return cls(centre, (axes * scales).astype(np.float32), anchors, length)

    def apply(self, embeddings: Floats) -> Floats:
        """Return the features in eight bits. Each row's length is 127."""
        starts = range(0, max(len(embeddings), 1), _ROWS_AT_ONCE)
        pieces = [embeddings[start : start + _ROWS_AT_ONCE] for start in starts]
        return np.concatenate(in_parallel(self._features, pieces))

    def _features(self, embeddings: Floats) -> Floats:
        rows = unit_length(dot_rows(embeddings - self.centre, self.axes))
        if count := min(len(self.anchors) // _SAMPLED_PER_NEIGHBOUR, _MOST_NEIGHBOURS):
            similar = dot_rows(rows, self._anchors)
            similar[similar > _SAME_TEXT] = -1
            nearest = np.sort(np.argpartition(-similar, count, axis=1)[:, :count])
            rows = unit_length(rows + _PULL * self._anchors[nearest].mean(axis=1))
        rounded: Floats = np.rint(127 * rows).astype(np.int8)
        return rounded

    @cached_property
    def _anchors(self) -> Floats:
        return self.anchors.astype(np.float32)


def _scales(variances: Floats, part: Part) -> Floats:
    """Damp the few columns that vary hugely, without magnifying those that hardly vary."""
    scales = (variances + max(float(np.median(variances)), 1e-12)) ** -0.5
    total = max(float(variances @ scales**2), 1e-12) ** 0.5
    return np.asarray(scales * part.weight / total, np.float32)
