"""The commands that write out a project's results: `export` and `predict`."""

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
    output_options,
    project_argument,
    text_output,
)
from aldaemon.config.project import Project
from aldaemon.records import Item, Rejection

if TYPE_CHECKING:
    from aldaemon.predictor import Predictor

_EXPORT_FORMATS = ("jsonl", "csv", "conll")
_PREDICTION_FORMATS = ("jsonl", "csv")


@click.command()
@project_argument
@output_options(_EXPORT_FORMATS)
@click.option(
    "--history",
    is_flag=True,
    help="Write every answer, skip and retraction, with its annotator and time, as JSONL.",
)
def export(
    project: Project,
    kind: Literal["jsonl", "csv", "conll"] | None,
    output: Path | None,
    history: bool,
) -> None:
    """Write the labels that annotators have given.

    Each labelled item is written once, with the label that its annotations resolve to. The model's
    suggestions are never included.
    """
    from aldaemon.formats.exports import write_export, write_history
    from aldaemon.ledger import ledger_if_any

    chosen: Any = kind or format_of(output, _EXPORT_FORMATS)
    if not history and output and _is_for_a_restored_copy(project, output):
        # In the copy, resolved labels would count as one more annotator's, and be outvoted.
        click.echo("This is for a copy of the project, so the whole history is written.", err=True)
        history = True
    if history and chosen != "jsonl":
        raise click.ClickException("the history can be written only as JSONL; name a .jsonl file")
    with text_output(output) as out, ledger_if_any(project.ledger) as ledger:
        task: Any = ledger and ledger.facts.task  # None if the daemon has never managed to start
        if ledger and task and history:
            write_history(ledger.labels.whole_history(), task, out)
        elif ledger and task:
            write_export(ledger.labels.resolved(for_export=True), chosen, task, out)


def _is_for_a_restored_copy(project: Project, output: Path) -> bool:
    from aldaemon.ledger import identity_of

    for folder in output.resolve().parents:
        other = Project(folder.parent)
        if folder.name == other.labelled.name and other.ledger.exists() and project.ledger.exists():
            return identity_of(other.ledger) == identity_of(project.ledger)
    return False


@click.command()
@project_argument
@click.argument("file", required=False, type=EXISTING_FILE)
@click.option(
    "--model",
    "which",
    type=click.Choice(["last", "peak"]),
    default="last",
    show_default=True,
    help="Use the latest model, or the one from the round with the highest confidence.",
)
@output_options(_PREDICTION_FORMATS)
def predict(
    project: Project,
    file: Path | None,
    which: Literal["last", "peak"],
    kind: str | None,
    output: Path | None,
) -> None:
    """Apply the model to unlabelled items.

    The items come from FILE, or else from the pool. The model's answer is in a field named
    "prediction", so that it cannot be mistaken for an annotation. A higher "confidence" means that
    the model is more certain; it is not the probability that the prediction is right.
    """
    from aldaemon.ledger import Ledger
    from aldaemon.predictor import load_quietly
    from aldaemon.reporting.wording import counted

    model = load_quietly(project.root, which)
    if model.why_behind:
        click.echo(f"Warning: {model.why_behind}", err=True)
    rejected: list[int] = []
    with ExitStack() as stack:
        if file:
            items = _readable_items(project, file, model, rejected)
        else:
            items = stack.enter_context(Ledger(project.ledger)).items.unlabelled()
        is_csv = (kind or format_of(output, _PREDICTION_FORMATS)) == "csv"
        write = _write_csv if is_csv else _write_jsonl
        write(_records(model, items), stack.enter_context(text_output(output)))
    if rejected:
        raise click.ClickException(
            f"{counted(len(rejected), 'record')} of {file} could not be used"
        )


def _readable_items(
    project: Project, file: Path, model: "Predictor", rejected: list[int]
) -> Iterator[Item]:
    from aldaemon.config.loading import load_settings
    from aldaemon.formats.options import ReadOptions
    from aldaemon.formats.pools import checked, options_for_file, read_pool

    options = options_for_file(file, ReadOptions.of(load_settings(project.config)))
    for entry in checked(read_pool(file, options), model.check):
        if isinstance(entry, Rejection):
            rejected.append(entry.line)
            click.echo(f"{file}, line {entry.line}: {entry.cause}", err=True)
        else:
            yield entry[1]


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
        text = record.get("text") or " ".join(record.get("tokens", ()))
        cells = map(safe_cell, (record["id"], text, record["prediction"]))
        writer.writerow([*cells, record["confidence"], "model", record["model_round"]])
