"""A round by small-text and by a plain scikit-learn loop, on the daemon's own features."""

import warnings
from typing import Any

import numpy as np
from sklearn.svm import LinearSVC
from small_text import (
    BreakingTies,
    ConfidenceEnhancedLinearSVC,
    PoolBasedActiveLearner,
    SklearnClassifierFactory,
    SklearnDataset,
)

from aldaemon.learning.arrays import Ints
from aldaemon.learning.corpus import Block

BATCH = 50


def as_scipy(block: Block) -> Any:
    return block.matrix.for_scikit_learn(np.arange(block.matrix.width, dtype=np.uint32))


class PlainLoop:
    """A round that only calls `fit`, `decision_function` and `argsort`."""

    def __init__(self, pool: Block, classes: Ints, **options: Any) -> None:
        self._pool, self._classes, self._options = pool, classes, options
        self._matrix = as_scipy(pool).astype(np.float64)

    def round(self, rows: Ints, *, slicing: bool = False) -> Ints:
        """Tutorials slice the unlabelled rows out of the pool. Masking the others is faster."""
        if self._pool.offsets is not None:
            rows = np.flatnonzero(
                np.repeat(np.isin(np.arange(len(self._pool)), rows), self._pool.sizes)
            )
        self.model = LinearSVC(**self._options).fit(self._matrix[rows], self._classes[rows])
        free = np.ones(self._matrix.shape[0], bool)
        free[rows] = False
        margins = self.model.decision_function(self._matrix[free] if slicing else self._matrix)
        if margins.ndim == 1:
            gaps = np.abs(margins)
        else:
            margins.sort(axis=1)
            gaps = margins[:, -1] - margins[:, -2]
        if not slicing:
            gaps[rows] = np.inf
        return np.argsort(gaps)[:BATCH]


class SmallText:
    """A round of small-text's `update` and `query`, with its linear SVM and margin strategy."""

    def __init__(self, pool: Block, classes: Ints, rows: Ints) -> None:
        warnings.filterwarnings("ignore", module="small_text")
        self._classes, names = classes, np.arange(classes.max() + 1)
        factory = SklearnClassifierFactory(ConfidenceEnhancedLinearSVC(), len(names))
        dataset = SklearnDataset(as_scipy(pool).astype(np.float64), classes, target_labels=names)
        self._learner = PoolBasedActiveLearner(factory, BreakingTies(), dataset)
        self._learner.initialize_data(rows, classes[rows])
        self._asked = self._learner.query(BATCH)

    @property
    def model(self) -> Any:
        return self._learner.classifier.model

    def round(self) -> None:
        self._learner.update(self._classes[self._asked])
        self._asked = self._learner.query(BATCH)
