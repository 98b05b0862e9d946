"""The tools' captured payloads give the readings in the samples' README."""

import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aldaemon.config.files import Columns, Files
from aldaemon.errors import BadRecord
from aldaemon.formats.offsets import from_utf16, to_utf16
from aldaemon.formats.reading import Reading
from aldaemon.formats.tools import argilla, doccano, label_studio
from aldaemon.records import Span
from tests.connectors.driver import plain
from tests.connectors.mocks.server import SAMPLES, sample

TOOLS = {"label-studio": label_studio, "doccano": doccano, "argilla": argilla}
TASKS = {"single": "single-label", "multi": "multi-label", "spans": "spans"}
THIRD = [(13, 18, "PER"), (26, 39, "ORG"), (47, 51, "LOC")]
SPANS = {
    1: [[(3, 16, "PER"), (26, 32, "LOC")]],
    2: [[(0, 3, "PER"), (4, 6, "LOC")]],
    3: [THIRD],
    4: [[(8, 15, "PER"), (19, 24, "LOC")], [(9, 15, "PER")]],
    5: [[]],
}
CLASSES = {1: ["pos"], 2: ["neg"], 3: ["neg"], 4: ["neutral", "pos"]}
MULTI = {1: [["app, mobile"]], 2: [["delivery"]], 3: [["billing", "delivery"]], 5: [[]]}
LABEL_STUDIO = {
    "single": CLASSES | {5: ["skip"]},
    "multi": MULTI | {4: [["billing"], ["billing", "app, mobile"]]},
    "spans": SPANS,
}


def records_of(path):
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines()]
    found = json.loads(path.read_bytes())
    return found if isinstance(found, list) else [found]


def reading_of(pattern, task, **files):
    """Each item's number, and the last answer of each of its annotators."""
    tool, latest = TOOLS[pattern.split("/")[0]], {}
    for path in sorted(SAMPLES.glob(pattern)):
        for record in records_of(path):
            assert [each for each in TOOLS.values() if each.recognises(record)] == [tool]
            for found in tool.read(record, Reading(task, files=Files(**files)), path.name):
                latest[int(found.id[-1]), found.annotator] = found
    table = {}
    for (number, _), found in sorted(latest.items()):
        if not found.retract:
            table.setdefault(number, []).append(plain(found))
    return table


@pytest.mark.parametrize("story", TASKS)
@pytest.mark.parametrize(
    "name", ["export.json", "api-tasks-page*", "export.min.json", "export.csv"]
)
def test_label_studio(story, name):
    skips = {} if name in ("export.min.json", "export.csv") else {6: ["skip"]}
    assert reading_of(f"label-studio/{story}/{name}", TASKS[story]) == LABEL_STUDIO[story] | skips


def test_label_studio_storage_and_browser():
    stored = reading_of("label-studio/multi/target-storage/*", "multi-label")
    assert stored == LABEL_STUDIO["multi"] | {6: ["skip"]}
    whole_task = reading_of("label-studio/other/target-storage-task-format/*", "single-label")
    assert whole_task == {1: ["pos", "neg"]}
    dragged = reading_of("label-studio/browser/export.json", "spans")
    assert (dragged[1], dragged[7]) == ([[(3, 16, "PER")]], ["skip"])


@pytest.mark.parametrize("name", ["export.json", "export.min.json", "export.csv"])
@pytest.mark.parametrize(("story", "task"), [("spans", "multi-label"), ("multi", "spans")])
def test_label_studio_answers_for_another_task_are_not_read_as_empty(name, story, task):
    with pytest.raises(BadRecord):
        reading_of(f"label-studio/{story}/{name}", task)


def test_label_studio_with_two_tags_needs_a_setting():
    task = sample("label-studio/single/export.json")[0]
    result = task["annotations"][0]["result"]
    result.append(result[0] | {"from_name": "urgency", "value": {"choices": ["high"]}})
    with pytest.raises(BadRecord, match=r"columns\.label"):
        label_studio.read(task, Reading("single-label"), "")
    chosen = Reading("single-label", columns=Columns(label="urgency"))
    assert label_studio.read(task, chosen, "")[0].label == "high"


@pytest.mark.parametrize(
    "name", ["label-studio/multi/export.csv", "doccano/multi/export-confirmed/all.csv"]
)
def test_the_order_of_a_csvs_columns_does_not_matter(name):
    tool, row = TOOLS[name.split("/")[0]], records_of(SAMPLES / name)[0]
    turned = dict(reversed(row.items()))
    assert tool.recognises(turned)
    (found,) = tool.read(turned, Reading("multi-label", files=Files(confirmed=True)), "all.csv")
    assert found.labels == ["app, mobile"]


def test_a_tools_own_number_is_never_an_items_id():
    task = sample("label-studio/single/export.json")[0]
    del task["data"]["item_id"]
    (found,) = label_studio.read(task, Reading("single-label"), "")
    assert (found.id, found.text) == (None, "Loved the crème brûlée 😍")


def test_doccano():
    sure = {"confirmed": True, "offsets": "utf-16"}
    single = reading_of("doccano/single/export-confirmed/*", "single-label", **sure)
    assert single == CLASSES | {5: ["skip"]}
    for suffix in ("csv", "json", "jsonl"):
        multi = reading_of(f"doccano/multi/export-confirmed/all.{suffix}", "multi-label", **sure)
        assert multi == MULTI | {4: [["billing"]]}
    spans = reading_of("doccano/spans/export-confirmed/*", "spans", **sure)
    assert spans == SPANS | {1: [[(3, 16, "PER")]], 4: [[(8, 14, "PER")]]}


def test_doccano_asks_for_what_its_files_do_not_say():
    with pytest.raises(BadRecord, match=r"files\.confirmed"):
        reading_of("doccano/multi/export-all/*", "multi-label")
    emoji, no_emoji, _ = records_of(SAMPLES / "doccano/spans/export-after-file-upload.jsonl")
    unset = Reading("spans", files=Files(confirmed=True))
    with pytest.raises(BadRecord, match=r"files\.offsets"):
        doccano.read(emoji, unset, "all.jsonl")
    assert doccano.read(no_emoji, unset, "all.jsonl")[0].spans == [Span(13, 18, "PER")]
    uploaded = Reading("spans", files=Files(confirmed=True, offsets="code-points"))
    assert doccano.read(emoji, uploaded, "all.jsonl")[0].spans == [Span(3, 16, "PER")]


def test_doccano_csv_keeps_a_known_label_with_a_hash_whole():
    row = {"id": "1", "text": "a", "label": "C##C#F#", "Comments": ""}
    reading = Reading("multi-label", ("C", "C#", "F#"), files=Files(confirmed=True))
    assert doccano.read(row, reading, "all.csv")[0].labels == ["C#", "C", "F#"]


@pytest.mark.parametrize("name", ["api-records.json", "export-to-json.json", "webhooks.jsonl"])
def test_argilla(name):
    skips = {} if name.startswith("export") else {6: ["skip"]}
    assert reading_of(f"argilla/{name}", "single-label") == CLASSES | {5: ["neutral"]} | skips
    topics = MULTI | {1: [["billing"]], 4: [["billing"], ["billing"]], 5: ["skip"]}
    assert reading_of(f"argilla/{name}", "multi-label") == topics | skips
    assert reading_of(f"argilla/{name}", "spans", offsets="code-points") == SPANS | skips


def test_argilla_spans_from_the_editor():
    dragged = reading_of("argilla/api-records-browser.json", "spans", offsets="utf-16")
    assert dragged == {1: [[(3, 16, "PER")]]}


@pytest.mark.parametrize(
    "record",
    [
        {"id": "a", "label": "x", "annotator": "me", "at": "2024-01-01", "text": "t"},
        {"id": 1, "text": "t", "labels": ["x"], "Comments": "fine"},
        {"id": "a", "text": "t", "label": "x", "Comments": ""},
        {"id": "a", "label": "x", "data": {"k": 1}, "fields": {"k": 1}, "items": [{"k": 1}]},
        {"id": "a", "label": "x", "action": "buy", "project": {"name": "p"}},
        {"id": "a", "label": "x", "annotator": "me", "annotation_id": 3, "lead_time": 2},
    ],
)
def test_our_own_records_are_no_tools(record):
    assert not any(tool.recognises(record) for tool in TOOLS.values())


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[key], (*path, key))


@pytest.mark.parametrize(
    "name",
    [
        "label-studio/spans/export.json",
        "label-studio/spans/export.min.json",
        "label-studio/spans/target-storage/17",
        "doccano/browser/all.jsonl",
        "argilla/api-records-browser.json",
        "argilla/export-to-json.json",
    ],
)
def test_a_damaged_payload_is_read_or_refused(name):
    tool, whole = TOOLS[name.split("/")[0]], json.dumps(records_of(SAMPLES / name)[0])
    files, refused = Files(confirmed=True, offsets="utf-16"), 0
    for *parents, last in list(_paths(json.loads(whole)))[1:]:
        for junk in (None, -1, "x", [], [[]], {}):
            record = holder = json.loads(whole)
            for key in parents:
                holder = holder[key]
            holder[last] = junk
            for task in ("spans", "single-label"):
                try:
                    if tool.recognises(record):
                        tool.read(record, Reading(task, files=files), name)
                except BadRecord:
                    refused += 1
    assert refused


@settings(derandomize=True, max_examples=60)
@given(st.text("a🎉é\r\n𠮷", min_size=1), st.data())
def test_utf16_offsets_cut_the_same_characters(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    span = Span(start, data.draw(st.integers(start + 1, len(text))), "X")
    (units,) = to_utf16(text, [span])
    cut = text.encode("utf-16-le")[2 * units.start : 2 * units.end].decode("utf-16-le")
    assert cut == text[span.start : span.end]
    assert from_utf16(text, [units]) == [span]
