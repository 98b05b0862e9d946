"""Spans as Vlachos learns them: each token is an item, whose label is its IOB tag.

People annotate whole sentences, so this task is for the simulator alone. It is trained on tags,
and reads the tags that it predicts for whole sentences as spans.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from aldaemon.learning.arrays import Flags, Floats
from aldaemon.learning.spans.iob import spans_of_tags
from aldaemon.learning.tasks.single_label import SingleLabel
from aldaemon.learning.tasks.spans import Spans, item_means
from aldaemon.learning.tasks.task import Prediction
from aldaemon.records import Label, Span

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block
    from aldaemon.learning.models.scores import Scores


_TAGS = SingleLabel()


class TokenTags(Spans):
    def can_learn(self, labels: Sequence[Label]) -> bool:
        return _TAGS.can_learn(labels)

    def classes(self, labels: Sequence[Label]) -> tuple[str, ...]:
        return _TAGS.classes(labels)

    def encode(self, block: "Block", labels: Sequence[Label], classes: Sequence[str]) -> Flags:
        return _TAGS.encode(block, labels, classes)

    def predict(self, scores: "Scores", block: "Block", classes: Sequence[str]) -> Prediction:
        return _TAGS.predict(scores, block, classes)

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

    def agreement(self, ours: NDArray[Any], theirs: NDArray[Any]) -> float | None:
        return _TAGS.agreement(ours, theirs)
