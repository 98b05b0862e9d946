"""Converting between spans and the IOB tags that people and CoNLL files use."""

import re
from collections.abc import Iterable, Sequence

from aldaemon.errors import BadRecord, short_repr
from aldaemon.records import Span

# The position comes before the label, as in B-PER, or after it.
_TAG = re.compile(r"([BIMESLUWbimesluw])[-_](.+)|(.+)-([BIMES])", re.DOTALL)


def is_tag(cell: str) -> bool:
    return cell in ("O", "o") or bool(_TAG.fullmatch(cell))


def spans_of_tags(tags: Sequence[str]) -> list[Span]:
    """Read IO, IOB, IOE, BIOES, BILOU, BMES or BMEWO. A lone `I-` starts a span."""
    spans: list[Span] = []
    open_label = None
    for index, tag in enumerate(tags):
        if tag in ("O", "o"):
            open_label = None
            continue
        if not (parts := _TAG.fullmatch(tag)):
            raise BadRecord(
                f'tag {index + 1} should be "O" or start with "B-" or "I-", got {short_repr(tag)}'
            )
        position, label = (parts[1] or parts[4]).upper(), parts[2] or parts[3]
        start = spans.pop().start if label == open_label and position in "IMEL" else index
        spans.append(Span(start, index + 1, label))
        open_label = label if position in "BIM" else None
    return spans


def tags_of_spans(spans: Iterable[Span], length: int) -> list[str]:
    """Return IOB2 tags for spans that are in token indices and do not overlap."""
    tags = ["O"] * length
    for span in spans:
        tags[span.start : span.end] = [f"I-{span.label}"] * (span.end - span.start)
        tags[span.start] = f"B-{span.label}"
    return tags
