"""CoNLL: a token and its tag on each line, and an empty line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.sources import Record, Records, check_line, rejection
from aldaemon.limits import MAX_RECORD_BYTES

_TAG = re.compile(r"O|[BIESLU](-.+)?")
_COMMENT = re.compile(r"# ?(\w+) = ?(.*)")
_MOST_TOKENS = 100_000


def conll_records(lines: Iterable[str], encoding: str, settled: bool = True) -> Records:
    for number, block in _blocks(lines, settled):
        source = "\n".join(block)
        try:
            if len(block) > _MOST_TOKENS:
                raise BadRecord(f"the sentence is longer than the limit of {_MOST_TOKENS:,} tokens")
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
            if size <= MAX_RECORD_BYTES and len(block) <= _MOST_TOKENS:
                block.append(line)
                size += len(line) + 1
        elif block:
            yield first, block
            block, size = [], 0


def _sentence(block: list[str]) -> Record:
    record: Record = {}
    rows: list[list[str]] = []
    for line in block:
        cells = re.split(r" *\t[\t ]*" if "\t" in line else " +", line)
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
        record["tags"] = _as_iob2(others.pop())
    if others and not set(others[0]) <= {"-X-", "_"}:
        record["pos"] = others[0]
    return record


def _is_token_line(cells: list[str]) -> bool:
    """`#` is also a token, with a tag or with itself as its part of speech."""
    return bool(_TAG.fullmatch(cells[-1])) or cells[1:] == ["#"]


def _as_iob2(tags: list[str]) -> list[str]:
    """CoNLL files also come in IOB1, BIOES and BILOU, which all say the same."""
    result, open_label = [], None
    for tag in tags:
        if tag != "O" and not (tag[0] in "BIESLU" and tag[1:2] == "-" and tag[2:]):
            raise BadRecord(
                f"the last column should hold tags such as O and B-PER, got {shown(tag)}"
            )
        goes_on = tag[0] in "IEL" and tag[2:] == open_label
        result.append(tag if tag == "O" else f"{'I' if goes_on else 'B'}-{tag[2:]}")
        open_label = tag[2:] if tag[0] in "BI" else None
    return result
