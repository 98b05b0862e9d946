"""Span labelling: each token gets a class, and the classes are decoded into well-formed spans."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from aldaemon.errors import BadRecord
from aldaemon.learning.arrays import Flags, Floats, one_hot
from aldaemon.learning.spans import tagging
from aldaemon.learning.spans.anchoring import anchored
from aldaemon.learning.spans.iob import spans_of_tags
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.learning.tasks.classification import SingleLabel
from aldaemon.learning.tasks.metrics import majority_members, micro_f1, plurality
from aldaemon.learning.tasks.task import Prediction
from aldaemon.records import Annotation, Item, Label, Span

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.classifier import Scores


_TAGS = SingleLabel()
ITEM_COST = 3  # each item costs this many extra words, or batches would fill with fragments


class Spans:
    exclusive: ClassVar[bool] = True

    def check(self, annotation: Annotation, item: Item) -> Label:
        if annotation.spans is None and annotation.tags is None:
            raise BadRecord('a spans project needs "spans" or "tags"')
        return _in_order(anchored(annotation, item))

    def names(self, label: Label) -> Iterable[str]:
        return (span.label for span in spans_in(label))

    def renamed(self, label: Label, spellings: dict[str, str]) -> Label:
        return _in_order(replace(span, label=spellings[span.label]) for span in spans_in(label))

    def vote(self, labels: Sequence[Label]) -> Label:
        """Vote separately on each span, and then on its level among those who marked it."""
        if len(set(labels)) == 1:
            return labels[0]
        versions: dict[tuple[int, int, str], list[Span]] = {}
        for span in (span for label in labels for span in spans_in(label)):
            versions.setdefault((span.start, span.end, span.label), []).append(span)
        winners = majority_members([_without_levels(label) for label in labels])
        return _in_order(plurality(versions[winner]) for winner in winners)

    def size(self, item: Item) -> int:
        return len(tokenise(item.text or "") if item.tokens is None else item.tokens)

    def can_learn(self, labels: Sequence[Label]) -> bool:
        return any(labels)

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        kinds = {(span.label, span.level) for label in labels for span in spans_in(label)}
        return tagging.class_names(kinds)

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        answers = list(map(spans_in, labels))
        mentions = tagging.mentions_of_spans(block, answers, tagging.kinds_of(classes))
        return one_hot(tagging.classes_of_mentions(mentions, len(block.matrix)), len(classes))

    def predict(self, scores: "Scores", block: "Block") -> Prediction:
        from aldaemon.learning.spans.decoding import best_paths  # the daemon never loads Numba

        assert block.offsets is not None
        decisions, leads = best_paths(scores, block.offsets)
        leads /= 2  # a token just outside every one-against-all margin leads by 2
        return Prediction(decisions, scores.best()[1] if scores.probabilistic else leads)

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        """Return 1 minus the item's uncertainty for each word that it costs to annotate."""
        return 1 - item_means(token_uncertainties(prediction), block, ITEM_COST)

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        mentions = tagging.mentions_of_classes(prediction.decisions)
        return list(tagging.spans_of_mentions(block, mentions, tagging.kinds_of(classes)))

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        """Return the F1 between two models' spans, which is kappa over all possible spans.

        Kappa over tokens would give credit for a span that the models only partly share.
        """
        one, other = tagging.mentions_of_classes(ours), tagging.mentions_of_classes(theirs)
        if not len(one.first) or not len(other.first):
            return None
        return 2 * int(one.shared_with(other).sum()) / (len(one.first) + len(other.first))

    def score(self, truth: Sequence[Label], predicted: Sequence[Label]) -> float:
        """Return the F1 of spans whose edges and label are right. The level does not count."""
        return micro_f1(map(_without_levels, truth), map(_without_levels, predicted))


class TokenTags(Spans):
    """Spans as Vlachos learns them: each token is an item, and its IOB tag is its label.

    People annotate whole sentences, so only the simulator uses this task. It trains on tags, and
    decodes its predictions for whole sentences into spans.
    """

    can_learn = _TAGS.can_learn
    classes = _TAGS.classes
    encode = _TAGS.encode
    predict = _TAGS.predict
    agreement = _TAGS.agreement

    def item_confidence(self, prediction: Prediction, block: "Block") -> Floats:
        return item_means(prediction.confidence, block)

    def decode(self, prediction: Prediction, block: "Block", classes: Sequence[str]) -> list[Label]:
        assert block.offsets is not None and block.layout is not None
        tags = [classes[number] for number in prediction.decisions.tolist()]
        starts, ends = block.layout.T.tolist()
        return [
            tuple(
                Span(starts[first + span.start], ends[first + span.end - 1], span.label)
                for span in spans_of_tags(tags[first:stop])
            )
            for first, stop in pairwise(block.offsets.tolist())
        ]


def spans_in(label: Label) -> tuple[Span, ...]:
    return cast(tuple[Span, ...], label)


def token_uncertainties(prediction: Prediction) -> Floats:
    return np.square(np.maximum(1 - prediction.confidence, 0))


def item_means(values: Floats, block: "Block", zeros: int = 0) -> Floats:
    """Average a value over each item's tokens and `zeros` extra zeros. An empty item gives 0."""
    totals = np.bincount(block.owners, values, len(block))
    return np.asarray(totals / np.maximum(block.sizes + zeros, 1), np.float32)


def _in_order(spans: Iterable[Span]) -> tuple[Span, ...]:
    def key(span: Span) -> tuple[int, int, str, bool, str]:
        return span.start, span.end, span.label, span.level is not None, span.level or ""

    return tuple(sorted(set(spans), key=key))


def _without_levels(label: Label) -> list[tuple[int, int, str]]:
    return [(span.start, span.end, span.label) for span in spans_in(label)]
