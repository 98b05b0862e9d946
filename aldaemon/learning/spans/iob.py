"""Spans to and from the IOB tags that people and CoNLL files use."""

from collections.abc import Iterable, Sequence

from aldaemon.errors import BadRecord, shown
from aldaemon.records import Span


def spans_of_tags(tags: Sequence[str]) -> list[Span]:
    """Read IOB1, IOB2, BIOES or BILOU. An `I-` tag that continues nothing starts a span."""
    spans: list[Span] = []
    open_label = None
    for index, tag in enumerate(tags):
        if tag in ("O", "o"):
            open_label = None
            continue
        position, label = tag[:1].upper(), tag[2:]
        if not label or tag[1] not in "-_" or position not in "BIESLU":
            raise BadRecord(
                f'tag {index + 1} should be "O" or start with "B-" or "I-", got {shown(tag)}'
            )
        start = spans.pop().start if label == open_label and position in "IEL" else index
        spans.append(Span(start, index + 1, label))
        open_label = label if position in "BI" else None
    return spans


def tags_of_spans(spans: Iterable[Span], length: int) -> list[str]:
    """IOB2 tags for spans in token indices that do not overlap."""
    tags = ["O"] * length
    for span in spans:
        tags[span.start : span.end] = [f"I-{span.label}"] * (span.end - span.start)
        tags[span.start] = f"B-{span.label}"
    return tags
