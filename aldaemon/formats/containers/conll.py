"""Reads CoNLL, which has a token and its tag on each line and an empty line after a sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain
from statistics import median
from typing import NamedTuple

from aldaemon.config.limits import MAX_RECORD_BYTES, MAX_SENTENCE_TOKENS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record, Records, rejection
from aldaemon.formats.containers.conll_columns import Layout, Rows, layout_of, share
from aldaemon.formats.containers.decoding import check_line
from aldaemon.learning.spans.iob import spans_of_tags, tags_of_spans
from aldaemon.records import Rejection

_COMMENT = re.compile(r"# ?(\w+) = ?([^\t]*)")
_PLAIN_TAG = re.compile(r"O|[BIESLU][-_].+")
_PART_OF_SPEECH = re.compile(r"[^a-z\d\s]{1,5}|[A-Z$][A-Z\d$+|_:.()-]*")
# The columns are worked out from this many characters, so that a pool of any size can be streamed.
# Every sentence is then checked against them.
_LOOK_AHEAD = 1_000_000


class _Sentence(NamedTuple):
    line: int
    source: str
    name: str | None
    rows: Rows


def conll_records(
    lines: Iterable[str], encoding: str, settled: bool = True, needed: Container[str] = ()
) -> Records:
    """`needed` holds the fields that the reader looks for, such as `tags` and `column_3`."""
    layouts: dict[int, Layout] = {}  # Files that were joined may differ in their width.
    sentences = _sentences(lines, encoding, settled)
    for first in sentences:
        part = [first]
        if isinstance(first, _Sentence) and len(first.rows[0]) not in layouts:
            part += _ahead(sentences)
            layouts = _layouts(part) | layouts
        for one in part:
            if isinstance(one, Rejection):
                yield one
                continue
            try:
                yield one.line, _record(one, layouts[len(one.rows[0])], needed)
            except BadRecord as error:
                yield rejection(one.line, error, one.source)


def _ahead(sentences: Iterator[_Sentence | Rejection]) -> Iterator[_Sentence | Rejection]:
    size = 0
    while size < _LOOK_AHEAD and (one := next(sentences, None)) is not None:
        size += len(one.source) if isinstance(one, _Sentence) else 100 + len(one.record)
        yield one


def _layouts(part: Iterable[_Sentence | Rejection]) -> dict[int, Layout]:
    by_width = defaultdict(list)
    for one in part:
        if isinstance(one, _Sentence):
            by_width[len(one.rows[0])].append(one.rows)
    return {width: layout_of(sentences) for width, sentences in by_width.items()}


def _record(sentence: _Sentence, layout: Layout, needed: Container[str]) -> Record:
    if not (rows := layout.words(sentence.rows)):
        raise BadRecord("the sentence has no words")
    if not layout.fits(rows):
        raise BadRecord(
            "only some of the file's sentences number their tokens, so their columns differ; "
            "give each kind a file of its own"
        )
    if "tags" in needed and not layout.tags and len(rows[0]) > 1:
        raise BadRecord(
            f"no column holds tags such as B-PER and O in the line {short_repr(' '.join(rows[0]))}"
        )
    record: Record = {} if sentence.name is None else {"id": sentence.name}
    record["tokens"] = [row[layout.token] for row in rows]
    named = [column for column in layout.tagged if column.name in needed]
    columns = named or layout.tags_in(rows)
    for column in columns:
        # If there is no `tags` field, the user is later asked to name one in columns.label.
        name = "tags" if len(columns) == 1 else column.name
        record[name] = tags_of_spans(spans_of_tags(column.tags(rows)), len(rows))
    if layout.pos is not None and not set(pos := [row[layout.pos] for row in rows]) <= {"-X-", "_"}:
        record["pos"] = pos
    return record


def _sentences(
    lines: Iterable[str], encoding: str, settled: bool
) -> Iterator[_Sentence | Rejection]:
    for number, block in _blocks(lines, settled):
        source = "\n".join(block)
        try:
            if len(block) > MAX_SENTENCE_TOKENS:
                raise BadRecord(f"the sentence is over the limit of {MAX_SENTENCE_TOKENS:,} lines")
            check_line(source, encoding)
            name, rows = _split(block)
        except BadRecord as error:
            yield rejection(number, error, source)
        else:
            if rows:
                yield _Sentence(number, source, name, rows)


def _blocks(lines: Iterable[str], settled: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each sentence's line number and lines. A long one is cut just past the limit."""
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


def _split(block: list[str]) -> tuple[str | None, Rows]:
    """Return a sentence's id, if a comment above it gives one, and its rows of cells."""
    name = None
    rows: Rows = []
    for line in block:
        cells = [cell.strip(" ") for cell in line.split("\t" if "\t" in line else " ", 200)]
        cells = list(filter(None, cells))
        if not rows and (comment := _COMMENT.fullmatch(line)):
            if comment[1] in ("id", "sent_id"):
                name = comment[2]
        elif rows or not line.startswith("# ") or _is_token_line(cells):
            rows.append(cells)
    # Above numbered tokens, a comment needs no space after its "#".
    first = next((at for at, row in enumerate(rows) if not row[0].startswith("#")), 0)
    if first and rows[first][0] == "1" and len(rows[first]) > 2 and not _is_token_line(rows[0]):
        del rows[:first]
    if odd := next((row for row in rows if len(row) != len(rows[0])), None):
        raise BadRecord(
            f"the sentence starts with {len(rows[0])} columns, "
            f"but {short_repr(' '.join(odd))} has {len(odd)}"
        )
    return name, rows


def _is_token_line(cells: list[str]) -> bool:
    """`#` can also be a token, followed by a tag or by `#` as its part of speech."""
    return bool(_PLAIN_TAG.fullmatch(cells[-1])) or cells[1:2] == ["#"]


def ends_in_tags(lines: Iterable[str]) -> bool:
    rows = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    return bool(rows) and all(len(row) > 1 and _PLAIN_TAG.fullmatch(row[-1]) for row in rows)


def looks_like_conll(lines: Sequence[str], bare_tokens: bool) -> bool:
    """Whether these lines are sentences of tokens, and not each a text of its own.

    One word on each line could be either, and counts as tokens only with `bare_tokens`.
    """
    found = list(_sentences(lines, "utf-8", settled=True))
    sentences = [one.rows for one in found if isinstance(one, _Sentence)]
    if len(sentences) < max(2, 0.8 * len(found)):
        return False
    [(width, _)] = Counter(len(rows[0]) for rows in sentences).most_common(1)
    sentences = [rows for rows in sentences if len(rows[0]) == width]
    rows = list(chain.from_iterable(sentences))
    if len(sentences) < 0.8 * len(found) or len(rows) < 2 * len(sentences):
        return False
    layout = layout_of(sentences)
    tokens = [row[layout.token] for row in rows]
    if median(len(token.encode()) for token in tokens) > 12:
        return False
    if share(Counter(tokens), lambda token: " " in token) > 0.05:
        return False
    if layout.tags or layout.is_treebank or (width == 1 and bare_tokens):
        return True
    if layout.pos is None:
        return False
    pos = Counter(row[layout.pos] for row in rows)
    is_a_small_set = len(pos) <= len(set(tokens)) / 3 and max(map(len, pos)) <= 6
    return is_a_small_set or share(pos, _PART_OF_SPEECH.fullmatch) >= 0.9
