"""python -m benchmarks.reading: records read per CPU second, from made-up files of each format."""

import csv
import json
import random
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet

from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import read_pool
from aldaemon.tools.reading import read_annotation_file, read_stream_entry

RECORDS = 1_000_000
WORKBOOK_RECORDS = 50_000
WORDS = ["the", "box", "came", "late,", "and", "my", "bill", "for", "café", "app", "was", "wrong"]


def _write(path: Path, records: list[dict[str, str]]) -> None:
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        sheet.append(list(records[0]))
        for record in records[:WORKBOOK_RECORDS]:
            sheet.append(list(record.values()))
        book.save(path)
    elif path.suffix == ".csv":
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([list(records[0]), *(each.values() for each in records)])
    elif path.suffix == ".json":
        path.write_text(json.dumps(records))
    else:
        path.write_text("\n".join(map(json.dumps, records)))


def _report(source: str, entries: Iterable[object]) -> None:
    started = time.process_time()
    count = sum(isinstance(entry, tuple) for entry in entries)
    print(f"{source:24}{count:>10,} records{count / (time.process_time() - started):>10,.0f}/s")


def main() -> None:
    generator, options = random.Random(0), ReadOptions("single-label")
    ids = [f"item-{number}" for number in range(RECORDS)]
    items = [{"id": name, "text": " ".join(generator.choices(WORDS, k=9))} for name in ids]
    answer = {"label": "bug", "annotator": "ana", "at": "2026-03-01T09:30:00Z"}
    answers = [{"id": name} | answer for name in ids[: RECORDS // 5]]
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("jsonl", "csv", "json", "xlsx", "parquet"):
            _write(path := Path(folder, f"pool.{kind}"), items)
            _report(path.name, read_pool(path, options))
            if kind != "parquet":
                _write(path := Path(folder, f"annotations.{kind}"), answers)
                data = path.read_bytes()
                _report(path.name, read_annotation_file(path, data, options, settled=True))
    payloads = [json.dumps(record).encode() for record in answers]
    _report("stream", (entry for each in payloads for entry in read_stream_entry(each, options)))


if __name__ == "__main__":
    main()
