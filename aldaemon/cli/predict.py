"""`predict`."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TextIO

import click
import msgspec

from aldaemon.cli.common import (
    EXISTING_FILE,
    format_of,
    format_option,
    output_option,
    project_argument,
    text_output,
)
from aldaemon.config.project import Project
from aldaemon.errors import BadRecord
from aldaemon.records import Item, Rejection

if TYPE_CHECKING:
    from aldaemon.predictor import Predictor

_FORMATS = ("jsonl", "csv")


@click.command()
@project_argument
@click.argument("file", required=False, type=EXISTING_FILE)
@click.option(
    "--model",
    "which",
    type=click.Choice(["last", "peak"]),
    default="last",
    show_default=True,
    help="The model of all the labels, or the one at the confidence peak.",
)
@format_option(_FORMATS)
@output_option
def predict(
    project: Project,
    file: Path | None,
    which: Literal["last", "peak"],
    kind: str | None,
    output: Path | None,
) -> None:
    """Apply the model to FILE, or to the pool's unlabelled items.

    The answer is in a field named "prediction", so it can never be read back as a person's label.
    """
    from aldaemon.ledger import Ledger
    from aldaemon.predictor import load_quietly

    model = load_quietly(project.root, which)
    if model.why_behind:
        click.echo(f"Warning: {model.why_behind}", err=True)
    refused: list[int] = []
    with ExitStack() as stack:
        if file:
            items = _readable_items(project, file, model, refused)
        else:
            items = stack.enter_context(Ledger(project.ledger)).items.unlabelled()
        write = _write_csv if (kind or format_of(output, _FORMATS)) == "csv" else _write_jsonl
        write(_records(model, items), stack.enter_context(text_output(output)))
    if refused:
        raise click.ClickException(f"{len(refused):,} records of {file} were left out")


def _readable_items(
    project: Project, file: Path, model: "Predictor", refused: list[int]
) -> Iterator[Item]:
    from aldaemon.config.loading import load_settings
    from aldaemon.formats.options import ReadOptions
    from aldaemon.formats.pools import options_for_file, read_pool

    reading = options_for_file(file, ReadOptions.of(load_settings(project.config)))
    for entry in read_pool(file, reading):
        if not isinstance(entry, Rejection):
            line, item = entry
            try:
                model.check(item)
            except BadRecord as error:
                entry = Rejection(line, str(error))
            else:
                yield item
                continue
        refused.append(entry.line)
        click.echo(f"{file}, line {entry.line}: {entry.cause}", err=True)


def _records(model: "Predictor", items: Iterable[Item]) -> Iterator[dict[str, Any]]:
    ours, theirs = tee(items)
    for item, predicted in zip(ours, model.predict_with_confidence(theirs), strict=True):
        content = {"tokens": item.tokens} if item.tokens else {"text": item.text}
        yield {
            "id": item.id,
            **({} if item.vector else content),
            "prediction": predicted.label,
            "confidence": round(predicted.confidence, 6),
            "source": "model",
            "model_round": model.round,
        }


def _write_jsonl(records: Iterable[dict[str, Any]], out: TextIO) -> None:
    out.writelines(f"{msgspec.json.encode(record).decode()}\n" for record in records)


def _write_csv(records: Iterable[dict[str, Any]], out: TextIO) -> None:
    from aldaemon.formats.containers.cells import safe_cell

    writer = csv.writer(out)
    writer.writerow(["id", "text", "prediction", "confidence", "source", "model_round"])
    for record in records:
        label = record["prediction"]
        cells = (
            record["id"],
            record.get("text") or " ".join(record.get("tokens", ())),
            label if isinstance(label, str) else msgspec.json.encode(label).decode(),
        )
        writer.writerow(
            [*map(safe_cell, cells), record["confidence"], "model", record["model_round"]]
        )
