"""Reads a folder of documents as a pool. Each `.txt` file is one item, as in brat."""

import os
from collections.abc import Iterator
from pathlib import Path

from aldaemon.errors import BadRecord
from aldaemon.formats.containers import BadFile, Record, Records, rejection, storable
from aldaemon.formats.containers.decoding import read_document


def documents(folder: Path) -> Iterator[Path]:
    """Yield the texts in a fixed order, leaving out hidden files and any nested projects."""
    for parent, folders, names in os.walk(folder):
        is_project = "aldaemon.toml" in names
        folders[:] = [] if is_project else sorted(one for one in folders if one[0] != ".")
        for name in [] if is_project and Path(parent) != folder else sorted(names):
            if name.lower().endswith(".txt") and not name.startswith((".", "~$")):
                yield Path(parent, name)


def marked_spans(document: Path) -> Path | None:
    """Return the document's brat file unless it is empty. brat makes one for every text."""
    beside = (document.with_suffix(suffix) for suffix in (".ann", ".ANN"))
    return next((path for path in beside if path.is_file() and path.stat().st_size), None)


def folder_records(folder: Path, encoding: str) -> Records:
    """A record's line is its place among the documents, and its id is its path in the folder."""
    number = 0
    for number, path in enumerate(documents(folder), 1):
        name = storable(path.relative_to(folder).as_posix())
        try:
            if not path.is_file():
                raise BadRecord("this is not a plain file")
            record: Record = {"id": name[: -len(".txt")], "text": read_document(path, encoding)}
        except (BadRecord, BadFile) as error:
            yield rejection(number, f"{name}: {error}")
        except OSError as error:
            yield rejection(number, f"{name}: {error.strerror}")
        else:
            if spans := marked_spans(path):
                record["spans"] = storable(spans.name)
            yield number, record
    if not number:
        raise BadFile("the folder holds no .txt file; put each text in a .txt file of its own")
