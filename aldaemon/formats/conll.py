"""CoNLL: a token and its tag on each line, and an empty line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.sources import Record, Records, check_line, rejection
from aldaemon.learning.spans.iob import spans_of_tags, tags_of_spans
from aldaemon.limits import MAX_RECORD_BYTES, MAX_SENTENCE_TOKENS

_TAG = re.compile(r"O|[BIESLU][-_].+")
_COMMENT = re.compile(r"# ?(\w+) = ?([^\t]*)")


def conll_records(lines: Iterable[str], encoding: str, settled: bool = True) -> Records:
    for number, block in _blocks(lines, settled):
        source = "\n".join(block)
        try:
            if len(block) > MAX_SENTENCE_TOKENS:
                raise BadRecord(f"the sentence is over the limit of {MAX_SENTENCE_TOKENS:,} lines")
            check_line(source, encoding)
            if record := _sentence(block):
                yield number, record
        except BadRecord as error:
            yield rejection(number, error, source)


def _blocks(lines: Iterable[str], settled: bool) -> Iterator[tuple[int, list[str]]]:
    """Each sentence's first line and its lines. One that is too long is cut past the limit."""
    block: list[str] = []
    first = size = 0
    for number, line in enumerate(chain(lines, [""] if settled else []), 1):
        line = line.strip(" \t\r\n\ufeff")
        if line and not line.startswith("-DOCSTART-"):
            first = first if block else number
            if size <= MAX_RECORD_BYTES and len(block) <= MAX_SENTENCE_TOKENS:
                block.append(line)
                size += len(line) + 1
        elif block:
            yield first, block
            block, size = [], 0


def _sentence(block: list[str]) -> Record:
    record: Record = {}
    rows: list[list[str]] = []
    for line in block:
        cells = [cell.strip(" ") for cell in line.split("\t" if "\t" in line else " ", 200)]
        cells = list(filter(None, cells))
        if not rows and (comment := _COMMENT.fullmatch(line)):
            if comment[1] in ("id", "sent_id"):
                record["id"] = comment[2]
        elif rows or not line.startswith("# ") or _is_token_line(cells):
            rows.append(cells)
    if not rows:
        return {}
    if odd := next((row for row in rows if len(row) != len(rows[0])), None):
        raise BadRecord(
            f"the sentence starts with {len(rows[0])} columns, "
            f"but {shown(' '.join(odd))} has {len(odd)}"
        )
    tokens, *others = (list(column) for column in zip(*rows, strict=True))
    record["tokens"] = tokens
    if others and (len(others) > 1 or any(map(_TAG.fullmatch, others[-1]))):
        record["tags"] = tags_of_spans(spans_of_tags(others.pop()), len(tokens))
    if others and not set(others[0]) <= {"-X-", "_"}:
        record["pos"] = others[0]
    return record


def _is_token_line(cells: list[str]) -> bool:
    """`#` is also a token, with a tag or with itself as its part of speech."""
    return bool(_TAG.fullmatch(cells[-1])) or cells[1:] == ["#"]


def looks_like_conll(lines: Iterable[str]) -> bool:
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    return bool(rows) and all(len(row) > 1 and _TAG.fullmatch(row[-1]) for row in rows)
