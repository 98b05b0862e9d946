"""Learning curves for a typical scikit-learn loop, and for small-text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from small_text import ConfidenceEnhancedLinearSVC, SklearnClassifier, SklearnDataset

from aldaemon.learning.arrays import Flags, Ints
from aldaemon.learning.tasks import Prediction, Task, task_for
from aldaemon.simulation.replay import Material
from benchmarks.corpora import Dataset

BATCH = 50


@dataclass
class Problem:
    """A corpus as scikit-learn matrices."""

    task: Task
    material: Material
    pool: Any
    test: Any

    @classmethod
    def with_tfidf(cls, dataset: Dataset, material: Material) -> Self:
        vectoriser = TfidfVectorizer()
        pool = vectoriser.fit_transform([item.text for item, _ in dataset.pool])
        test = vectoriser.transform([item.text for item, _ in dataset.test])
        return cls(task_for(dataset.recipe()), material, pool, test)

    @classmethod
    def with_our_features(cls, dataset: Dataset, material: Material) -> Self:
        columns = np.unique(material.pool.matrix.indices)
        pool, test = (
            block.matrix.for_scikit_learn(columns).astype(np.float64)
            for block in (material.pool, material.test)
        )
        return cls(task_for(dataset.recipe()), material, pool, test)

    def margins(self, model: Any, rows: Any) -> NDArray[np.float64]:
        if not self.task.exclusive:  # one product for all the labels
            each = model.estimators_
            biases = np.hstack([one.intercept_ for one in each])
            return np.asarray(rows @ np.vstack([one.coef_ for one in each]).T + biases)
        margins = model.decision_function(rows)
        return np.outer(margins, [-0.5, 0.5]) if margins.ndim == 1 else margins


# A learner takes the labelled rows, their classes and the unlabelled rows. It returns a fitted
# model, and a function that selects the next batch.
Learner = Callable[[Problem, Ints, Flags, Ints], tuple[Any, Callable[[], Ints]]]


def scores(problem: Problem, learner: Learner, seed: int) -> Iterator[float]:
    """Yield the test score after each batch. The first batch is random."""
    task, material = problem.task, problem.material
    order = np.random.default_rng(seed).permutation(len(material.labels))
    np.random.seed(seed)  # liblinear and small-text draw from NumPy's global generator
    rows = order[:BATCH]
    while True:
        labels = [material.labels[row] for row in rows.tolist()]
        free = order[~np.isin(order, rows)]
        if not task.can_learn(labels):
            yield 0.0
            rows = np.append(rows, free[:BATCH])
            continue
        classes = task.classes(labels)
        model, query = learner(problem, rows, task.encode(material.pool, labels, classes), free)
        margins = problem.margins(model, problem.test)
        decisions = margins.argmax(axis=1) if task.exclusive else margins > 0
        decided = Prediction(decisions, margins.astype(np.float32))
        yield task.score(material.test_labels, task.decode(decided, material.test, classes))
        rows = np.append(rows, query())


def margin_sampling(
    problem: Problem, rows: Ints, members: Flags, free: Ints
) -> tuple[Any, Callable[[], Ints]]:
    exclusive = problem.task.exclusive
    model = LinearSVC() if exclusive else OneVsRestClassifier(LinearSVC())
    model.fit(problem.pool[rows], members.argmax(axis=1) if exclusive else members)

    def query() -> Ints:
        margins = np.sort(problem.margins(model, problem.pool)[free], axis=1)
        gaps = margins[:, -1] - margins[:, -2] if exclusive else np.abs(margins).min(axis=1)
        return free[np.argsort(gaps)[:BATCH]]

    return model, query


def small_text(strategy: Any) -> Learner:
    """Use small-text's linear SVM with this strategy. Classes are numbered as they are found."""

    def learn(
        problem: Problem, rows: Ints, members: Flags, free: Ints
    ) -> tuple[Any, Callable[[], Ints]]:
        multi, names = not problem.task.exclusive, np.arange(members.shape[1])
        answers = scipy.sparse.csr_matrix(members, dtype=int) if multi else members.argmax(axis=1)
        classifier = SklearnClassifier(ConfidenceEnhancedLinearSVC(), len(names), multi_label=multi)
        classifier.fit(SklearnDataset(problem.pool[rows], answers, target_labels=names))
        unknown = np.zeros(problem.pool.shape[0], int)
        pool = SklearnDataset(problem.pool, unknown, target_labels=names)
        return classifier.model, lambda: strategy.query(
            classifier, pool, free, rows, answers, BATCH
        )

    return learn
