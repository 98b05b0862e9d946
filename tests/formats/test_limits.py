"""Input past a limit is refused by a process that has little memory and little time."""

import gzip
import io
import json
import os
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from aldaemon.config.limits import MAX_NESTING, MAX_RECORD_BYTES, MAX_STREAM_ENTRY_BYTES, MEBIBYTE
from aldaemon.tools.reading import read_stream_entry
from tests.formats.helpers import annotations_in, parted, read_options

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads its size from /proc")

READ_UNDER_A_CAP = """
import json, os, pathlib, resource, sys
from aldaemon.errors import AldaemonError
from aldaemon.formats import annotation_files, options, pools
from aldaemon.tools import reading
from aldaemon.records import Rejection

def outcome(entries):
    causes, count = set(), 0
    try:
        for entry in entries:
            if isinstance(entry, Rejection):
                causes.add(entry.cause)
            else:
                count += 1
    except AldaemonError as error:
        causes.add(str(error))
    return count, sorted(causes)

import openpyxl, pyarrow.compute, pyarrow.parquet
pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
cap = pages * os.sysconf("SC_PAGE_SIZE") + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
outcomes = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    how = options.ReadOptions("single-label")
    outcomes[path.name] = [outcome(pools.read_pool(path, how))]
    if annotation_files.is_annotation_file(path):
        found = reading.read_annotation_file(path, path.read_bytes(), how, settled=True)
        outcomes[path.name].append(outcome(found))
json.dump(outcomes, sys.stdout)
"""

GOOD = b'{"id": "a", "text": "t", "label": "x"}'
HEADER, ROW = b"id,text,label\n", b"a,t,x\n"
LONG = b"x" * MAX_RECORD_BYTES


def holding(value):
    return b'{"id": "b", "text": "t", "label": "x", "more": %s}' % value


def endless(start, filler):
    """A small gzip file that unpacks to 4 GiB."""
    return gzip.compress(start) + gzip.compress(filler * (MEBIBYTE // len(filler))) * 4096


def workbook_with(cells):
    book = openpyxl.Workbook()
    book.active.append(["id", "text", "label"])
    book.save(plain := io.BytesIO())
    out = io.BytesIO()
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(out, "w", 8, compresslevel=1) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</row>", cells + b"</row>"))
    return out.getvalue()


def parquet_of(column):
    table = pyarrow.table({"text": column})
    pyarrow.parquet.write_table(table, out := io.BytesIO(), compression="zstd", store_schema=False)
    return out.getvalue()


def repeated(text, times):
    return pyarrow.DictionaryArray.from_arrays([0] * times, [text])


# Each file, how many of its records are still read (None: it varies), and words of the error.
CASES = {
    "long.jsonl": (lambda: b"\n".join([GOOD, holding(b'"%s"' % LONG), GOOD]), 2, "8 MiB"),
    "long.json": (lambda: b"[%s]" % holding(b'"%s"' % (LONG * 2)), 0, "8 MiB"),
    "long.csv": (lambda: HEADER + ROW + b"b," + LONG + b",x\n" + ROW, 2, "8 MiB"),
    "wide.csv": (lambda: HEADER + b"ab," * 2_000_000 + b"\n" + ROW, 1, "more cells"),
    "wide-quoted.csv": (lambda: HEADER + b'"ab",' + b"ab," * 2_700_000 + b"\n" + ROW, 1, "cells"),
    "quotes.csv": (lambda: HEADER + b'x","y\n' * 100_000, 0, "unbalanced quotes"),
    "deep.jsonl": (lambda: b"\n".join([holding(b"[" * 10**6 + b"]" * 10**6), GOOD]), 1, "nested"),
    "deep.json": (lambda: b"[%s]" % holding(b"[" * 10**5 + b"]" * 10**5), 0, "nested"),
    "parts.jsonl": (lambda: holding(b"[%s[]]" % (b"[]," * 2_500_000)), 0, "lists and objects"),
    "parts.json": (lambda: holding(b"[%s[]]" % (b"[]," * 2_500_000)), 0, "lists and objects"),
    "endless.jsonl.gz": (lambda: endless(b"", b"x"), 0, "unpacks"),
    "endless.xlsx": (lambda: workbook_with(b" " * 70 * MEBIBYTE), 0, "unpacks"),
    "cells.xlsx": (lambda: workbook_with(b"<c/>" * 4_000_000), 0, "8 MiB"),
    "long.parquet": (lambda: parquet_of([LONG * 2]), 0, "8 MiB"),
    "repeated.parquet": (lambda: parquet_of(repeated("x" * 2**22, 5000)), None, "unpacks"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("too-much")
    for name, (make, _, _) in CASES.items():
        (folder / name).write_bytes(make())
    # Arrow's own allocator reserves a gibibyte of addresses that it never uses.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    command = [sys.executable, "-c", READ_UNDER_A_CAP, folder]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_too_much_is_refused_under_a_memory_cap(outcomes, name):
    _, kept, words = CASES[name]
    for count, causes in outcomes[name]:
        assert kept in (count, None)
        assert any(words in cause for cause in causes), causes


def test_nesting_up_to_the_limit_is_read():
    for depth, count in ((MAX_NESTING - 1, 1), (MAX_NESTING, 0)):
        annotations, rejections = annotations_in("a.jsonl", holding(b"[" * depth + b"]" * depth))
        assert (len(annotations), len(rejections)) == (count, 1 - count)


def test_a_stream_entry_has_a_limit_and_its_rejection_stays_small():
    [], [rejection] = parted(
        read_stream_entry(GOOD.ljust(MAX_STREAM_ENTRY_BYTES + 1), read_options())
    )
    assert "32 MiB" in rejection.cause and len(rejection.record) == 64 * 1024
