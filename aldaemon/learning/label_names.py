"""Label names and descriptions as training examples, weighted by how well they fit the labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import regex

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed, Flags, Floats, Ints, one_hot
from aldaemon.learning.corpus import Block
from aldaemon.learning.defaults import names_teach
from aldaemon.learning.features.projected import ProjectedSpace
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.classifier import Scores
from aldaemon.learning.models.linear import dot_rows
from aldaemon.records import Item, Label

# A name's fit is how many standard deviations nearer to it its own items lie than other items.
# Between these fits, a name goes from counting for nothing to counting as _MOST_COPIES examples.
_FITS = (0.9, 2.4)
_MOST_COPIES = 8
_PRIOR_ITEMS = 3  # a label with few items is judged mostly by the other labels' fit
# A shorter example must get more weight to reach the margin, so it counts for longer.
_LENGTH = 0.5
_LEAST_TELLING_SHARE = 0.8
_WORD = regex.compile(r"[\p{L}\p{M}]{2,}|[^\P{L}a-z]|\p{So}")  # a lone Latin letter is a number
# These answer a question that the encoder has not been told.
_VERDICTS = {
    *("", "yes", "no", "true", "false", "include", "exclude", "accept", "reject"),
    *("relevant", "irrelevant", "not relevant"),
}


@dataclass(frozen=True)
class LabelNames:
    """The features of the labels whose names or descriptions say something."""

    labels: tuple[str, ...]
    matrix: Matrix

    @classmethod
    def of(
        cls, recipe: Recipe, seen: Sequence[str], space: FeatureSpace, embed: Embed | None
    ) -> Self | None:
        texts = label_texts(recipe, seen) if names_teach(recipe) else {}
        if not texts:
            return None
        assert embed and isinstance(space, ProjectedSpace)
        items = [Item("", text) for text in texts.values()]
        embeddings = embed(items)
        if len(items) > 1:  # all names differ from whole texts in the same way
            embeddings = embeddings - embeddings.mean(axis=0) + space.projection.centre
        return cls(tuple(texts), space.transform(items, space.project(embeddings)).matrix)

    def examples(
        self, matrix: Matrix, members: Flags, classes: Sequence[str]
    ) -> tuple[Matrix, Flags]:
        """Return the training rows and their classes, with copies of the names added."""
        columns = np.array([classes.index(label) for label in self.labels])
        rows = np.repeat(np.arange(len(columns)), self._copies(matrix, members[:, columns]))
        names = self.matrix.take(rows)
        dense = np.rint(names.dense * _LENGTH)
        names = replace(names, values=names.values * _LENGTH, dense=dense)
        added = one_hot(columns[rows], len(classes))
        return Matrix.stack([matrix, names]), np.concatenate([members, added])

    def suggest(self, block: Block, *, exclusive: bool) -> tuple[list[Label], list[float]]:
        """Return the nearest name to each item, and its lead over the next."""
        nearest, leads = Scores(self._similarities(block.matrix)).best()
        names = [self.labels[number] for number in nearest.tolist()]
        return [name if exclusive else (name,) for name in names], leads.tolist()

    def _similarities(self, matrix: Matrix) -> Floats:
        return dot_rows(matrix.dense, self.matrix.dense / np.float32(127**2))

    def _copies(self, matrix: Matrix, members: Flags) -> Ints:
        similar = self._similarities(matrix)
        similar = (similar - similar.mean(axis=0)) / np.maximum(similar.std(axis=0), 1e-6)
        counts = members.sum(axis=0)
        # The other items' mean follows from the overall mean being 0.
        gaps = (similar * members).sum(axis=0) / np.maximum(1 - counts / len(members), 1e-6)
        usual = (gaps / np.maximum(counts, 1)).sum() / max(np.count_nonzero(counts), 1)
        fits = (gaps + _PRIOR_ITEMS * usual) / (counts + _PRIOR_ITEMS)
        copies = np.rint(np.interp(fits, _FITS, (0, _MOST_COPIES))).astype(np.int64)
        # An unseen label keeps one example, so that the model's classes do not come and go.
        return np.asarray(np.maximum(copies, counts == 0))


# Gives the names that can teach a model, from the classes that have been seen.
NameSource: TypeAlias = Callable[[tuple[str, ...]], LabelNames | None]


def label_texts(recipe: Recipe, seen: Sequence[str]) -> dict[str, str]:
    """Write each label out as words. "3" and "yes" have none, nor "area2" beside "area3"."""
    descriptions = recipe.features.descriptions
    # A label that is only described is left out, as annotators may spell it otherwise.
    labels = {*seen, *(recipe.labels or ())}
    words = {label: _in_words(label) for label in sorted(labels)}
    stems = {label: " ".join(_WORD.findall(text.casefold())) for label, text in words.items()}
    uses = Counter(stems.values())
    texts = {}
    for label, text in words.items():
        is_telling = uses[stems[label]] == 1 and stems[label] not in _VERDICTS
        if said := [part for part in (text * is_telling, descriptions.get(label)) if part]:
            texts[label] = ": ".join(said)
    return texts


def names_suggest(recipe: Recipe) -> bool:
    """Whether the names alone can label a batch. Items of other labels would all be misnamed."""
    if not (names_teach(recipe) and recipe.labels):
        return False
    return len(label_texts(recipe, ())) >= max(_LEAST_TELLING_SHARE * len(recipe.labels), 2)


def _in_words(label: str) -> str:
    return regex.sub(r"[_.\-/]+|(?<=\p{Ll})(?=\p{Lu})", " ", label).strip()
