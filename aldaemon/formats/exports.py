"""Writes the project's labels in forms that can be read back unchanged."""

import csv
import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Literal, TextIO

import msgspec

from aldaemon.errors import AldaemonError, short_repr
from aldaemon.formats.containers.cells import labels_cell, name_cell, safe_cell
from aldaemon.formats.fields.answers import ANSWER_FIELDS
from aldaemon.learning.spans.iob import tags_of_spans
from aldaemon.records import Annotation, Item, Label, Span, TaskName


def write_export(
    rows: Iterable[tuple[Item, Label]],
    kind: Literal["jsonl", "csv", "conll"],
    task: TaskName,
    out: TextIO,
) -> None:
    """Write one annotation for each row. A file for CSV should be opened with `newline=""`."""
    answer = ANSWER_FIELDS[task][0]
    if kind == "jsonl":
        for item, label in rows:
            record = {"id": item.id, **item.content(), answer: label}
            out.write(f"{msgspec.json.encode(record).decode()}\n")
    elif kind == "csv":
        _write_csv(rows, task, out)
    elif task == "spans":
        out.writelines(_conll_sentence(item, label) for item, label in rows)
    else:
        raise AldaemonError(f"CoNLL holds spans, but the project is {task}; export JSONL or CSV")


def write_history(
    rows: Iterable[tuple[Item, Annotation, Label | None]], task: TaskName, out: TextIO
) -> None:
    """Write annotations that give each item the same history wherever they are read."""
    for item, annotation, label in rows:
        # Round up, so that it cannot come before a stored answer that it repeats or follows.
        annotation.at = annotation.at and annotation.at + 1e-6
        answer = {} if label is None else {ANSWER_FIELDS[task][0]: label}
        record = {"id": item.id, **item.content(), **answer, **annotation.record()}
        out.write(f"{msgspec.json.encode(record).decode()}\n")


def _write_csv(rows: Iterable[tuple[Item, Label]], task: TaskName, out: TextIO) -> None:
    # Items of one project may differ in their content, and the header must cover them all.
    rows = list(rows)
    names = list(dict.fromkeys(name for item, _ in rows for name in item.content())) or ["text"]
    writer = csv.writer(out)
    writer.writerow(["id", *names, ANSWER_FIELDS[task][0]])
    for item, label in rows:
        content = (safe_cell(getattr(item, name)) for name in names)
        writer.writerow([name_cell(item.id), *content, _answer_cell(label, task)])


def _answer_cell(label: Label, task: TaskName) -> str:
    if isinstance(label, str):
        return name_cell(label)
    if task == "spans" or not label:
        return safe_cell(label)
    return labels_cell(list(map(str, label)))


def _conll_sentence(item: Item, label: Label) -> str:
    spans = sorted((span for span in label if isinstance(span, Span)), key=lambda span: span.start)
    if any(first.end > second.start for first, second in pairwise(spans)):
        raise AldaemonError(
            f"the item {short_repr(item.id)} has overlapping spans, which CoNLL cannot hold; "
            "export JSONL or CSV"
        )
    tokens = item.tokens
    if tokens is None:
        tokens, spans = _tokenised(item.display_text, spans)
    tags = tags_of_spans(spans, len(tokens))
    columns = [tokens, item.pos, tags] if item.pos else [tokens, tags]
    for cell in chain([item.id], *columns):
        if not cell.strip(" ") or cell != cell.strip(" ") or re.search(r"[\t\r\n]", cell):
            raise AldaemonError(
                f"the item {short_repr(item.id)} has {short_repr(cell)}, whose white space CoNLL "
                "cannot hold; export JSONL or CSV"
            )
    lines = ("\t".join(row) for row in zip(*columns, strict=True))
    return "\n".join([f"# id = {item.id}", *lines, "\n"])


def _tokenised(text: str, spans: list[Span]) -> tuple[list[str], list[Span]]:
    """Cut a text into tokens, also at the edges of its spans, and count the spans in tokens."""
    from aldaemon.learning.spans.tokens import tokenise

    edges = sorted({at for span in spans for at in (span.start, span.end)})
    pieces: list[tuple[int, int]] = []
    for start, end in tokenise(text):
        inside = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        pieces += pairwise([start, *inside, end])
    starts = [start for start, _ in pieces]
    counted = (
        Span(bisect_left(starts, s.start), bisect_left(starts, s.end), s.label) for s in spans
    )
    return [text[start:end] for start, end in pieces], [s for s in counted if s.start < s.end]
