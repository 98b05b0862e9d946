"""Tells a file's kind from its name, and passes the file to the reader for that kind."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal, TypeAlias

from aldaemon.errors import BadRecord
from aldaemon.formats.containers import Records, rejection
from aldaemon.formats.containers.conll import conll_records
from aldaemon.formats.containers.decoding import check_line, lines_of, opened_text
from aldaemon.formats.containers.field_names import Header
from aldaemon.formats.containers.json_records import document_records, line_records
from aldaemon.formats.containers.tables import table_records

Kind: TypeAlias = Literal[
    "jsonl", "json", "csv", "tsv", "xlsx", "parquet", "conll", "brat", "txt", "ris", "folder"
]
KINDS: dict[str, Kind] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".conll": "conll",
    ".iob": "conll",
    ".bio": "conll",
    **dict.fromkeys((".conllu", ".conllup", ".iob2", ".bmes", ".bioes", ".bilou"), "conll"),
    ".ris": "ris",
    ".ann": "brat",
    ".txt": "txt",
}
# The values of these kinds are cells: lists and numbers are text, and an empty cell is absent.
TABLES = ("csv", "tsv", "xlsx")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def kind_of(path: Path) -> Kind | None:
    kind = KINDS.get(Path(path.stem if is_gzipped(path) else path.name).suffix.lower())
    return None if is_gzipped(path) and kind in ("xlsx", "parquet", "brat") else kind


def file_records(
    stream: IO[bytes], kind: Kind, header: Header, encoding: str, settled: bool = True
) -> Records:
    """Raises BadFile if the whole file, or the rest of it, cannot be read."""
    if kind == "xlsx":
        from aldaemon.formats.containers.workbooks import workbook_records

        yield from workbook_records(stream, header)
    elif kind == "parquet":
        from aldaemon.formats.containers.parquet import parquet_records

        yield from parquet_records(stream)
    else:
        with opened_text(stream, None if kind in ("json", "jsonl") else encoding) as text:
            lines = lines_of(text, settled)
            if kind == "json":
                yield from document_records(text)
            elif kind == "jsonl":
                yield from line_records(lines)
            elif kind == "conll":
                yield from conll_records(lines, encoding, settled, header.needed)
            elif kind == "ris":
                from aldaemon.formats.containers.ris import ris_records

                yield from ris_records(lines, encoding)
            elif kind == "txt":
                yield from _text_records(lines, encoding)
            else:
                yield from table_records(
                    lines, "," if kind == "csv" else "\t", header, encoding, settled
                )


def _text_records(lines: Iterable[str], encoding: str) -> Records:
    for number, line in enumerate(lines, 1):
        try:
            check_line(line, encoding)
        except BadRecord as error:
            yield rejection(number, error, line)
        else:
            if not line.isspace():
                yield number, {"text": line.rstrip("\r\n")}
