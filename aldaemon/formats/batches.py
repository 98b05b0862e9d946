"""A batch as a record for programs, and as a file for people."""

import csv
import io
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from aldaemon.formats.answers import ANSWER_FIELDS
from aldaemon.formats.cells import id_cell, labels_cell, safe_cell
from aldaemon.formats.names import Header, folded, set_aside
from aldaemon.formats.offsets import in_display_text
from aldaemon.formats.reading import Reading
from aldaemon.formats.span_cells import spans_cell
from aldaemon.records import Offer, Span


def offer_record(offer: Offer) -> dict[str, Any]:
    """The item's record, with `suggestion` and `confidence` once there is a model."""
    record = offer.item.record()
    if record.get("item_id", record["id"]) != record["id"]:
        # On an answer made from this record it would win over `id`, and name another item.
        record[set_aside("item_id", record)] = record.pop("item_id")
    for name in ("suggestion", "confidence"):
        if name in record:  # the pool's own would pass for the model's
            record[set_aside(name, record)] = record.pop(name)
    if offer.suggestion is not None:
        suggestion = offer.suggestion
        record["suggestion"] = (
            suggestion if isinstance(suggestion, str) else msgspec.to_builtins(list(suggestion))
        )
    if offer.confidence is not None:
        record["confidence"] = float(offer.confidence)
    return record


def render_batch(
    offers: Sequence[Offer], kind: Literal["jsonl", "csv", "xlsx"], reading: Reading
) -> bytes:
    if kind == "jsonl":
        return msgspec.json.Encoder().encode_lines([offer_record(offer) for offer in offers])
    names, rows = _sheet(offers, reading)
    if kind == "xlsx":
        from aldaemon.formats.batch_workbook import batch_workbook

        return batch_workbook(names, rows, reading)
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(safe_cell, names))
    writer.writerows([id_cell(row[0]), *map(safe_cell, row[1:])] for row in rows)
    return out.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for a code page


def _sheet(offers: Sequence[Offer], reading: Reading) -> tuple[list[str], list[list[Any]]]:
    """The columns and rows of a batch to fill in, with the pool's other fields last."""
    others = list(dict.fromkeys(field for offer in offers for field in offer.item.extra))
    if any(offer.item.vector is not None for offer in offers) and "text" in others:
        others.remove("text")  # it is what the text column shows
    # `answer` is how Prodigy's records are known.
    read_back = Header.of_annotations(reading.columns).known | {"answer"}
    names = ["id", "text", "suggestion", ANSWER_FIELDS[reading.task][0], "skip", "confidence"]
    names += [set_aside(field, others) if folded(field) in read_back else field for field in others]
    rows = [
        [
            offer.item.id,
            offer.item.display_text if offer.item.vector is None else offer.item.extra.get("text"),
            _suggestion_cell(offer),
            None,
            None,
            None if offer.confidence is None else round(float(offer.confidence), 3),
            *(offer.item.extra.get(field) for field in others),
        ]
        for offer in offers
    ]
    return names, rows


def _suggestion_cell(offer: Offer) -> str | None:
    """The suggestion, spelt so that copying it to the answer's cell accepts it."""
    suggestion = offer.suggestion
    if suggestion is None or isinstance(suggestion, str):
        return suggestion
    if spans := [part for part in suggestion if isinstance(part, Span)]:
        return spans_cell(in_display_text(offer.item, spans), offer.item.display_text)
    return labels_cell([part for part in suggestion if isinstance(part, str)])
