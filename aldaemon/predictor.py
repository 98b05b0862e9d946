"""Using a saved model in any Python program, without the daemon or Redis."""

import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from aldaemon.artifacts.store import unpack
from aldaemon.config.project import Project
from aldaemon.encoders import Encoders
from aldaemon.encoders.fine_tuning import TunedEncoder
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.learning.arrays import State
from aldaemon.learning.blending import Opinion, blend
from aldaemon.learning.corpus import Block
from aldaemon.learning.features import featurise, restore_space
from aldaemon.learning.features.vectors import VectorSpace
from aldaemon.learning.trained import Trained
from aldaemon.ledger import ledger_if_any
from aldaemon.records import Item, Label
from aldaemon.reporting import model_lag

# A text, a list of tokens, a vector, or a record such as {"text": ...}.
Input: TypeAlias = str | Sequence[str] | Sequence[float] | Mapping[str, Any] | Item

_CONTENT = ("text", "tokens", "pos", "vector")
_MODELS = ("last", "peak")
_ITEMS_AT_ONCE = 4096


class Predicted(NamedTuple):
    label: Label
    confidence: float


class ModelBehindWarning(UserWarning):
    """The model has not been trained on the labels that its project holds now."""


def load_model(path: str | Path, which: Literal["last", "peak"] = "last") -> "Predictor":
    """Load a model file, or a project folder's last or peak model.

    If the model is behind its project's labels, this warns and sets the model's `behind`.

    >>> load_model("tickets", "peak").predict(["I was charged twice"])  # doctest: +SKIP
    ['billing']
    """
    model = load_quietly(path, which)
    if model.why_behind:
        warnings.warn(model.why_behind, ModelBehindWarning, stacklevel=2)
    return model


def load_quietly(path: str | Path, which: str = "last") -> "Predictor":
    """Like `load_model`, but without the warning."""
    if which not in _MODELS:
        raise AldaemonError(f'the model should be "last" or "peak", got {short_repr(which)}')
    path = Path(path)
    if path.is_dir():
        project = Project.at(path)
        if not project.model(which).exists():
            raise AldaemonError(
                f"{project.root} has no {which} model yet: it needs answers that differ"
                + (", and a confidence set" if which == "peak" else "")
            )
    else:
        in_project = (root for root in path.resolve().parents if Project(root).config.exists())
        project, which = Project(next(in_project, path.parent)), path.stem
        if which not in _MODELS or path.resolve() != project.model(which):
            return Predictor(unpack(path), project.root)
    # Check before loading, since the file can only become newer in between.
    why_behind = _why_behind(project, which)
    return Predictor(unpack(project.model(which)), project.root, why_behind)


def _why_behind(project: Project, which: str) -> str | None:
    try:
        with ledger_if_any(project.ledger) as ledger:
            return model_lag.why_behind(project, ledger, which) if ledger else None
    except (AldaemonError, sqlite3.Error) as error:
        return f"The model may be behind the labels, which cannot be read: {error}"


class Predictor:
    def __init__(self, state: State, root: Path, why_behind: str | None = None) -> None:
        self.trained = Trained.restore(state["trained"])
        self._space = restore_space(state["space"])
        self.recipe = self.trained.recipe
        self._encoders = Encoders(self.recipe, root, state["encoder"]) if state["encoder"] else None
        self._tuned = state.get("tuned")
        self.space_name: str = state["space_name"]
        self.round: int = state["round"]
        self.labelled: int = state["labelled"]
        # These describe the moment when the model was loaded.
        self.behind, self.why_behind = why_behind is not None, why_behind

    def predict(self, inputs: Iterable[Input]) -> list[Label]:
        """Return a class, a tuple of labels or a tuple of spans for each input."""
        return [predicted.label for predicted in self.predict_with_confidence(inputs)]

    def predict_with_confidence(self, inputs: Iterable[Input]) -> Iterator[Predicted]:
        """Predict lazily, so inputs need not fit in memory. A confidence is not a probability."""
        if isinstance(inputs, str):
            raise TypeError("give a list of texts, not one text")
        items = map(_as_item, inputs)
        while chunk := list(islice(items, _ITEMS_AT_ONCE)):
            block = self.featurise(chunk)
            prediction = self._opinion and blend(self.trained, block, self._opinion(chunk))
            yield from map(Predicted, *self.trained.suggest(block, prediction))

    def featurise(self, items: Sequence[Item]) -> Block:
        for item in items:
            self.check(item)
        return featurise(self.recipe, self._space, items, self._encoders)

    def check(self, item: Item) -> None:
        """Raise BadRecord if the model cannot read this item."""
        if not isinstance(self._space, VectorSpace):
            if item.text is None and item.tokens is None:
                raise BadRecord("this model reads texts or tokens, and the item has neither")
        elif item.vector is None or len(item.vector) != len(self._space.centre):
            got = len(item.vector) if item.vector else short_repr(item.display_text)
            raise BadRecord(
                f"this model reads vectors of {len(self._space.centre)} numbers, got {got}"
            )

    @cached_property
    def _opinion(self) -> Callable[[Sequence[Item]], Opinion] | None:
        if not (self._tuned and self._encoders):
            return None
        return TunedEncoder.restore(self._tuned).load(self.recipe, self._encoders)


def _as_item(given: Input) -> Item:
    if isinstance(given, Item):
        return given
    if isinstance(given, str):
        return Item("", text=given)
    if isinstance(given, Mapping):
        return Item("", **{key: given[key] for key in _CONTENT if key in given})
    if not isinstance(given, Sized):
        raise BadRecord(f"expected a text, tokens, a vector or a record, got {short_repr(given)}")
    if len(given) and isinstance(given[0], str):
        return Item("", tokens=[str(token) for token in given])
    return Item("", vector=np.asarray(given, float).tolist())
