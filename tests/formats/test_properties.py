"""Whatever the bytes, readers do not crash; whatever is written, they do not misread."""

import csv
import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import msgspec
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aldaemon.errors import AldaemonError
from aldaemon.formats.batches import render_batch
from aldaemon.formats.containers.cells import id_cell, name_in_cell, safe_cell
from aldaemon.formats.containers.field_names import OUR_FIELDS
from aldaemon.formats.exports import write_export
from aldaemon.formats.fields.offsets import from_utf16, to_utf16
from aldaemon.formats.fields.span_cells import spans_cell
from aldaemon.formats.pools import read_corpus, read_pool
from aldaemon.records import Annotation, Item, Offer, Rejection, Span
from aldaemon.tools.reading import read_annotation_file, read_stream_entry
from tests.formats.helpers import CAPTURES, answers_in, pool_in, read_options

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)

TASKS = ["single-label", "multi-label", "spans"]
AWKWARD = [*"\"',;|\t\r\n =+-@#[]{}:\\017aAé🎉\x00\u2028\ufeff", "none", ".0", "TRUE", "id", "text"]
texts = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=8).map("".join).filter(str.strip)
names = texts.map(str.strip)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda parts: (
        st.lists(parts, max_size=3)
        | st.dictionaries(st.sampled_from(["start", "end", "label", "text"]), parts)
    ),
    max_leaves=6,
)
records = st.dictionaries(st.sampled_from(sorted(OUR_FIELDS)), values, max_size=5)


def as_table(rows, separator=","):
    csv.writer(out := io.StringIO(), delimiter=separator).writerows(rows)
    return out.getvalue()


def as_parquet(rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), out := io.BytesIO())
    return out.getvalue()


ROWS = [{"id": "a", "text": 'One,\n"two"', "label": "x"}, {"id": "b", "text": "é", "label": "y"}]
TABLE = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
SAMPLES = {
    "a.jsonl": msgspec.json.Encoder().encode_lines(ROWS),
    "a.json": json.dumps(ROWS, indent=1).encode(),
    "a.csv": as_table(TABLE).encode(),
    "a.tsv": as_table(TABLE, "\t").encode(),
    "a.csv.gz": gzip.compress(as_table(TABLE).encode(), mtime=0),
    "a.conll": b"# id = a\nOdile NNP B-PER\nran VBD O\n\nLyon NNP B-LOC\n\n",
    "a.ann": b"T1\tPER 0 5\tOdile\nT2\tX 0 5;6 9\tOdile ran\n",
    "a.xlsx": render_batch([Offer(Item("a", "Hi"), 1, "x", 0.5)], "xlsx", read_options()),
    "a.parquet": as_parquet(ROWS),
    "ls.csv": (CAPTURES / "label-studio/spans/export.csv").read_bytes(),
}


def check_entries(entries):
    """Each annotation has one answer and names an item, and everything can be stored."""
    for entry in entries:
        msgspec.json.encode(entry)
        if not isinstance(entry, Rejection):
            found = entry[1]
            answers = (found.label, found.labels, found.spans, found.tags)
            assert sum(each is not None for each in answers) + found.skip + found.retract == 1
            assert {found.id, found.text, str(found.tokens or found.vector)} - {None, "None"}


def check_file(folder, name, data, task):
    (folder / "a.txt").write_text("Odile ran")
    for settled in (False, True):
        check_entries(
            read_annotation_file(folder / name, data, read_options(task), settled=settled)
        )
    (folder / name).write_bytes(data)
    for read in (read_pool, read_corpus):
        with suppress(AldaemonError):
            msgspec.json.encode(list(read(folder / name, read_options(task))))


splices = st.tuples(
    st.integers(0, 10**6),
    st.integers(0, 4),
    st.binary(max_size=3) | st.sampled_from(AWKWARD).map(str.encode),
)


@pytest.mark.parametrize("name", SAMPLES)
@seeded
@given(st.lists(splices, min_size=1, max_size=4), st.sampled_from(TASKS))
def test_damaged_files_never_crash_a_reader(tmp_path, name, changes, task):
    data = bytearray(SAMPLES[name])
    for place, length, other in changes:
        place %= len(data)
        data[place : place + (len(other) if name.endswith(("xlsx", "parquet")) else length)] = other
    check_file(tmp_path, name, bytes(data), task)
    check_entries(read_stream_entry(bytes(data), read_options(task)))


@seeded
@given(st.lists(records, min_size=5, max_size=10), st.sampled_from(TASKS))
def test_records_of_any_shape_never_crash_a_reader(tmp_path, found, task):
    check_file(tmp_path, "a.jsonl", msgspec.json.Encoder().encode_lines(found), task)
    fields = list({field: None for record in found[:3] for field in record})
    rows = [[record.get(field) for field in fields] for record in found]
    check_file(tmp_path, "a.csv", as_table([fields, *rows]).encode(), task)
    entries = list(read_stream_entry(msgspec.json.encode(found), read_options(task)))
    check_entries(entries)
    assert len(entries) == len(found)


def first_record(name):
    text = (CAPTURES / name).read_text()
    found = json.loads(text.splitlines()[0] if name.endswith("jsonl") else text)
    return found[0] if isinstance(found, list) else found


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


@pytest.mark.parametrize(
    "record",
    [
        first_record("label-studio/spans/export.json"),
        first_record("label-studio/multi/export.min.json"),
        first_record("label-studio/single/target-storage/1"),
        first_record("doccano/spans/export-confirmed/all.jsonl"),
        first_record("argilla/export-to-json.json"),
        first_record("argilla/api-records-browser.json"),
        first_record("argilla/webhooks.jsonl"),
        {"text": "Hi", "answer": "accept", "accept": ["a"], "spans": [{"start": 0}], "meta": {}},
        first_record("label-studio/spans/export.min.json"),
        first_record("../cases/a-rejected-review/export.json"),
        first_record("../cases/b-label-studio-offsets/hypertext.json"),
        first_record("../cases/c-annotations-by-user/file.jsonl"),
        first_record("../cases/c-id-clash/admin.jsonl"),
        first_record("../cases/c-unfinished-and-entities/all.jsonl"),
        first_record("../cases/f-yes-or-no/ner-teach.jsonl"),
        first_record("../cases/f-yes-or-no/textcat-teach.jsonl"),
        first_record("../cases/h-spacy-cats/train.jsonl"),
    ],
)
def test_a_wrong_value_anywhere_in_a_tools_record_never_crashes_a_reader(record):
    readings = [read_options(task, confirmed=True, offsets="utf-16") for task in TASKS]
    for holder, key in places_in(record):
        right = holder[key]
        for holder[key] in (None, -1, 10**30, "x", [], [[]], {}):
            for how in readings:
                data = json.dumps(record).encode()
                check_entries(read_stream_entry(data, how))
                check_entries(read_annotation_file(Path("a.jsonl"), data, how, settled=True))
        holder[key] = right


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.tsv", "a.csv.gz", "a.conll"])
def test_a_file_cut_anywhere_gives_the_start_of_its_annotations(name):
    data, task = SAMPLES[name], "spans" if name == "a.conll" else "single-label"
    whole = answers_in(name, data, task)
    assert len(whole) == 2
    for size in range(len(data)):
        annotations = answers_in(name, data[:size], task, settled=False)
        assert annotations == whole[: len(annotations)]


@pytest.mark.parametrize("separator", ",;\t")
@seeded
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5))
def test_any_text_in_a_table_is_read_as_it_is(tmp_path, separator, pairs):
    rows = [["id", "text", "note"], *([f"i{n}", *pair] for n, pair in enumerate(pairs))]
    items = [Item(row[0], row[1], extra={"note": row[2]}) for row in rows[1:]]
    assert pool_in(tmp_path / "p.csv", as_table(rows, separator)) == (items, [])


@st.composite
def labelled(draw, task):
    item = Item(draw(names), draw(texts))
    if task == "single-label":
        return item, draw(names)
    if task == "multi-label":
        return item, tuple(draw(st.lists(names, max_size=3, unique=True)))
    edges = st.lists(st.integers(0, len(item.text)), min_size=2, max_size=2, unique=True)
    spans = st.builds(lambda ends, label: Span(*sorted(ends), label), edges, names)
    return item, tuple(draw(st.lists(spans, max_size=3, unique=True)))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
@pytest.mark.parametrize("task", TASKS)
@seeded
@given(st.data())
def test_an_export_reads_back_unchanged(kind, task, data):
    rows = data.draw(st.lists(labelled(task), min_size=1, max_size=4))
    write_export(rows, kind, task, out := io.StringIO(newline=""))
    field = {"single-label": "label", "multi-label": "labels", "spans": "spans"}[task]
    assert answers_in(f"a.{kind}", out.getvalue(), task) == [
        Annotation(item.id, text=item.text, **{field: label if field == "label" else list(label)})
        for item, label in rows
    ]


@seeded
@given(labelled("spans"))
def test_spans_spelt_for_a_cell_read_back(row):
    item, spans = row
    table = as_table(
        [["text", "spans"], [safe_cell(item.text), safe_cell(spans_cell(spans, item.text))]]
    )
    assert [each.spans for each in answers_in("a.csv", table, "spans")] == [list(spans)]


@seeded
@given(st.text("a🎉é\r\n𠮷", min_size=1), st.data())
def test_utf16_offsets_cut_the_same_characters(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    span = Span(start, data.draw(st.integers(start + 1, len(text))), "X")
    (units,) = to_utf16(text, [span])
    cut = text.encode("utf-16-le")[2 * units.start : 2 * units.end].decode("utf-16-le")
    assert cut == text[span.start : span.end]
    assert from_utf16(text, [units]) == [span]


@seeded
@given(st.lists(names, min_size=10))
def test_a_guarded_id_reads_back(ids):
    assert [name_in_cell(id_cell(each)) for each in ids] == ids
