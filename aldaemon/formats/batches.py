"""Writes a batch as records for programs, or as a file for people to fill in."""

import csv
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import msgspec

from aldaemon.config.tools import TOOLS
from aldaemon.errors import BadRecord
from aldaemon.formats.containers.cells import TOO_LONG_MARK, id_cell, labels_cell, safe_cell
from aldaemon.formats.containers.field_names import Header, find_field, folded, set_aside
from aldaemon.formats.fields.answers import ANSWER_FIELDS
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.offsets import in_display_text
from aldaemon.formats.fields.span_cells import spans_cell
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Item, Offer, Span


def offer_record(offer: Offer, options: ReadOptions) -> dict[str, Any]:
    """Return what annotators see, with `suggestion` and `confidence` once there is a model."""
    item = offer.item
    record = {"id": item.id, **item.content()}
    if caption := _caption(item, options):
        record["text"] = caption
    record |= _shown_fields(item, options)
    if offer.suggestion is not None:
        suggestion = offer.suggestion
        record["suggestion"] = (
            suggestion if isinstance(suggestion, str) else msgspec.to_builtins(list(suggestion))
        )
    if offer.confidence is not None:
        record["confidence"] = float(offer.confidence)
    return record


def render_batch(
    offers: Sequence[Offer], kind: Literal["jsonl", "csv", "xlsx"], options: ReadOptions
) -> bytes:
    if kind == "jsonl":
        return msgspec.json.Encoder().encode_lines([offer_record(one, options) for one in offers])
    if kind == "xlsx":
        from aldaemon.formats.batch_workbook import batch_workbook, fits_a_cell

        return batch_workbook(*_sheet(offers, options, fits_a_cell), options)
    names, rows = _sheet(offers, options, fits=lambda _: True)
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(safe_cell, names))
    writer.writerows([id_cell(row[0]), *map(safe_cell, row[1:])] for row in rows)
    return out.getvalue().encode("utf-8-sig")  # Excel needs the byte-order mark to see UTF-8.


def _caption(item: Item, options: ReadOptions) -> str | None:
    """Return the text that came with a vector, so that a person has something to read."""
    if item.vector is None:
        return None
    with suppress(BadRecord):
        fields = ContentFields(list(item.extra), options, cells=False, of_pool=True)
        return fields.text_in(item.extra)
    return None


def _shown_fields(item: Item, options: ReadOptions) -> dict[str, Any]:
    """Return the `columns.show` fields, renaming any that would be read back as an answer."""
    if not options.columns.show:
        return {}
    of_tools = (tool.fields for tool in TOOLS.values())
    read_back = Header.of_annotations(options.columns).known.union(*of_tools)
    fields = (find_field(item.extra, name, f"pool_{name}") for name in options.columns.show)
    return {
        set_aside(field, item.extra) if folded(field) in read_back else field: item.extra[field]
        for field in fields
        if field and not (field == "text" and item.vector is not None)
    }


def _sheet(
    offers: Sequence[Offer], options: ReadOptions, fits: Callable[[str], bool]
) -> tuple[list[str], list[list[Any]]]:
    """Return the column names and rows of a batch, with the pool's shown fields last."""
    shown = [_shown_fields(offer.item, options) for offer in offers]
    others = list(dict.fromkeys(field for fields in shown for field in fields))
    names = ["id", "text", "suggestion", ANSWER_FIELDS[options.task][0], "skip", "confidence"]
    rows = []
    for offer, fields in zip(offers, shown, strict=True):
        item = offer.item
        text = item.display_text if item.vector is None else _caption(item, options)
        if text is None or fits(text):
            suggestion = _suggestion_cell(offer)
        else:
            text = _in_place_of(text, options)
            suggestion = None if options.task == "spans" else _suggestion_cell(offer)
        if suggestion and not fits(suggestion):
            suggestion = f"{TOO_LONG_MARK}: the suggestion is in the batch's .jsonl file.]"
        confidence = None if offer.confidence is None else round(float(offer.confidence), 3)
        rows.append([item.id, text, suggestion, None, None, confidence, *map(fields.get, others)])
    return names + others, rows


def _in_place_of(text: str, options: ReadOptions) -> str:
    """Return a stand-in for a text that is too long for a cell. The row is matched by its id."""
    mark = (
        f"{TOO_LONG_MARK}: {len(text):,} characters. The whole text is in the batch's .jsonl file"
    )
    if options.task == "spans":
        # No part of the text is shown, since spans in that part would be taken as complete.
        return (
            f"{mark}. Do not answer here: mark its spans in an annotation tool or in a JSONL "
            "file, or put x under skip.]"
        )
    return f"{mark}, and only its start is below. Answer here, or put x under skip.]\n\n{text}"


def _suggestion_cell(offer: Offer) -> str | None:
    """Spell the suggestion so that copying it to the answer's cell accepts it."""
    suggestion = offer.suggestion
    if suggestion is None or isinstance(suggestion, str):
        return suggestion
    if spans := [part for part in suggestion if isinstance(part, Span)]:
        return spans_cell(in_display_text(offer.item, spans), offer.item.display_text)
    return labels_cell([part for part in suggestion if isinstance(part, str)])
