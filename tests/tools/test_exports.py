"""Exports of annotation tools, dropped into the watched folder as they are."""

import csv
import io
import json

import openpyxl
import pytest

from aldaemon.formats.annotation_files import is_annotation_file
from aldaemon.records import Annotation, Span
from tests.formats.helpers import CAPTURES, annotations_in, answers_in

TASKS = {"single": "single-label", "multi": "multi-label", "spans": "spans"}
APP = "app, mobile"
SKIP = "skipped"
# For each item, the answers of its annotators in the order of their names.
STORY = {
    "single": {1: ["pos"], 2: ["neg"], 3: ["neg"], 4: ["neutral", "pos"], 5: [SKIP], 6: [SKIP]},
    "multi": {
        1: [[APP]],
        2: [["delivery"]],
        3: [["billing", "delivery"]],
        4: [["billing"], ["billing", APP]],
        5: [[]],
        6: [SKIP],
    },
    "spans": {
        1: ["3-16 PER, 26-32 LOC"],
        2: ["0-3 PER, 4-6 LOC"],
        3: ["13-18 PER, 26-39 ORG, 47-51 LOC"],
        4: ["8-15 PER, 19-24 LOC", "9-15 PER"],
        5: [""],
        6: [SKIP],
    },
}


def told(annotation):
    if annotation.spans is not None:
        return ", ".join(f"{span.start}-{span.end} {span.label}" for span in annotation.spans)
    return SKIP if annotation.skip else annotation.label or annotation.labels


def story_in(pattern, task, **settings):
    paths = sorted(CAPTURES.glob(pattern))
    assert paths and all(map(is_annotation_file, paths))
    latest = {}
    for path in paths:
        for each in answers_in(path, path.read_bytes(), task, **settings):
            latest[int(each.id.rpartition("-")[2].lstrip("f")), each.annotator] = each
    story = {}
    for (item, _), annotation in sorted(latest.items()):
        if not annotation.retract:
            story.setdefault(item, []).append(told(annotation))
    return story


def without(story, item):
    return {number: answers for number, answers in story.items() if number != item}


@pytest.mark.parametrize("project", TASKS)
class TestLabelStudio:
    @pytest.mark.parametrize("name", ["export.json", "api-tasks-page?.json"])
    def test_tasks(self, project, name):
        assert story_in(f"label-studio/{project}/{name}", TASKS[project]) == STORY[project]

    @pytest.mark.parametrize("name", ["export.min.json", "export.csv"])
    def test_flat_rows_lack_only_the_skip(self, project, name):
        story = story_in(f"label-studio/{project}/{name}", TASKS[project])
        assert story == without(STORY[project], 6)

    def test_storage_files_may_outlive_their_annotation(self, project):
        story = story_in(f"label-studio/{project}/target-storage/*", TASKS[project])
        assert without(story, 7) == STORY[project]
        assert (7 in story) == (project != "multi")

    def test_a_storage_file_caught_in_mid_write_gives_nothing(self, project):
        path = min((CAPTURES / "label-studio" / project / "target-storage").iterdir())
        data = path.read_bytes().rstrip()
        for size in range(0, len(data), 7):
            assert annotations_in(path, data[:size], TASKS[project], settled=False) == ([], [])


def test_label_studio_in_a_browser():
    assert story_in("label-studio/browser/export.json", "spans") == {
        1: ["3-16 PER"],
        2: ["0-3 PER"],
        3: ["13-18 PER, 47-51 PER"],
        4: ["9-15 PER"],
        5: ["10-15 PER"],
        6: ["13-18 PER"],
        7: [SKIP],
    }


def test_label_studio_tasks_without_annotations_say_nothing():
    assert story_in("label-studio/single/export-all-tasks.json", "single-label") == STORY["single"]


def test_label_studio_storage_of_whole_tasks():
    story = story_in("label-studio/other/target-storage-task-format/77.json", "single-label")
    assert story == {1: ["pos", "neg"]}


def test_label_studio_webhooks_cannot_say_what_was_deleted():
    path = CAPTURES / "label-studio/single/webhooks.jsonl"
    annotations, [rejection] = annotations_in(path, path.read_bytes())
    assert [told(each) for each in annotations if each.id == "single-2"][-1] == "neg"
    assert "deleted" in rejection.cause


def test_a_rejected_webhook_keeps_its_secret():
    body = '{"action": "ANNOTATIONS_DELETED", "project": {"token": "s3cret"}}'
    _, rejections = annotations_in("hooks.jsonl", f"{body}\n{body[:-3]}\n")
    assert len(rejections) == 2
    assert "s3cret" not in repr(rejections)


def test_label_studio_conll():
    path = CAPTURES / "label-studio/spans/export.conll"
    sentences = answers_in(path, path.read_bytes(), "spans")
    assert len(sentences) == 6
    assert sentences[0] == Annotation(
        tokens=["🎉🎉", "Zoë", "Marchetti", "moved", "to", "Tromsø", "."],
        tags=["O", "B-PER", "I-PER", "O", "O", "B-LOC", "O"],
    )


DOCCANO_MULTI = without(STORY["multi"], 6) | {4: [["billing"]]}
DOCCANO_SPANS = without(STORY["spans"], 6) | {1: ["3-16 PER"], 4: ["8-14 PER"]}


@pytest.mark.parametrize(
    ("pattern", "task", "story"),
    [
        ("single/export-confirmed/*.jsonl", "single-label", without(STORY["single"], 6)),
        ("multi/export-confirmed/all.jsonl", "multi-label", DOCCANO_MULTI),
        ("multi/export-confirmed/all.json", "multi-label", DOCCANO_MULTI),
        ("multi/export-confirmed/all.csv", "multi-label", DOCCANO_MULTI),
        ("spans/export-confirmed/all.jsonl", "spans", DOCCANO_SPANS),
        ("browser/all.jsonl", "spans", {1: ["3-16 PER"], 2: ["47-51 LOC"]}),
    ],
)
def test_doccano(pattern, task, story):
    assert story_in(f"doccano/{pattern}", task, confirmed=True, offsets="utf-16") == story


def test_doccano_spans_that_a_program_uploaded():
    pattern = "doccano/spans/export-after-file-upload.jsonl"
    story = story_in(pattern, "spans", confirmed=True, offsets="code-points")
    assert story == {0: ["3-16 PER"], 1: ["13-18 PER"], 2: ["9-15 PER"]}


@pytest.mark.parametrize("project", TASKS)
def test_doccano_rows_are_not_taken_for_finished_unasked(project):
    paths = list(CAPTURES.glob(f"doccano/{project}/export-all/*"))
    assert paths
    for path in paths:
        annotations, rejections = annotations_in(path, path.read_bytes(), TASKS[project])
        assert annotations == []
        assert {"files.confirmed" in each.cause for each in rejections} == {True}


def test_a_doccano_table_is_known_after_a_spreadsheet_has_changed_it():
    path = CAPTURES / "doccano/multi/export-confirmed/all.csv"
    header, rows = path.read_bytes().decode().split("\n", 1)
    book, workbook = openpyxl.Workbook(), io.BytesIO()
    book.active.append(header.strip().split(","))
    for number, *cells in csv.reader(io.StringIO(rows)):
        book.active.append([int(number), *cells])
    book.save(workbook)

    def vouched_for(name, data):
        answers = answers_in(name, data, "multi-label", confirmed=True)
        return [(each.id, each.labels, each.annotator) for each in answers]

    for name, data in [
        ("all.csv", f"{header.upper()}\n{rows}"),
        ("all.csv", f"{header.lower()}\n{rows}"),
        ("all.xlsx", workbook.getvalue()),
    ]:
        annotations, rejections = annotations_in(name, data, "multi-label")
        assert annotations == []
        assert {"files.confirmed" in each.cause for each in rejections} == {True}
        assert vouched_for(name, data) == vouched_for(path, path.read_bytes())

    [own] = answers_in("own.csv", "ID,Text,Label,Comments\n7,late,delivery,\n")
    assert (own.id, own.label) == ("7", "delivery")


def test_offsets_after_an_emoji_need_their_unit():
    path = CAPTURES / "doccano/spans/export-confirmed/all.jsonl"
    annotations, [rejection] = annotations_in(path, path.read_bytes(), "spans", confirmed=True)
    assert len(annotations) == 4
    assert rejection.line == 1 and "files.offsets" in rejection.cause


@pytest.mark.parametrize("name", ["api-records.json", "export-to-json.json", "webhooks.jsonl"])
@pytest.mark.parametrize("project", TASKS)
def test_argilla(name, project):
    expected = {
        "single": STORY["single"] | {5: ["neutral"]},
        "multi": STORY["multi"] | {1: [["billing"]], 4: [["billing"], ["billing"]], 5: [SKIP]},
        "spans": STORY["spans"],
    }[project]
    if name == "export-to-json.json":
        expected = without(expected, 6)
    story = story_in(f"argilla/{name}", TASKS[project], offsets="code-points")
    assert story.keys() == expected.keys()
    assert all(sorted(story[item]) == sorted(expected[item]) for item in story)


def test_argilla_in_a_browser():
    path = CAPTURES / "argilla/api-records-browser.json"
    [annotation] = answers_in(path, path.read_bytes(), "spans", offsets="utf-16")
    assert told(annotation) == "3-16 PER"


PER = {"start": 0, "end": 5, "label": "PER", "token_start": 0, "token_end": 0}
TOKENS = [{"text": "Odile", "start": 0, "end": 5, "id": 0}]


def prodigy(task, labels=None, **fields):
    record = {"text": "Odile", "answer": "accept", "_input_hash": 1} | fields
    return annotations_in("db.jsonl", json.dumps(record), task, labels)


@pytest.mark.parametrize(
    ("task", "labels", "fields", "answer"),
    [
        ("single-label", None, {"accept": ["a"], "_view_id": "choice"}, "a"),
        ("single-label", None, {"accept": [2], "answer": "reject"}, SKIP),
        ("single-label", None, {"label": "a", "answer": "ignore"}, SKIP),
        ("single-label", None, {"label": "a", "_view_id": "classification"}, "a"),
        ("single-label", ["a", "b"], {"label": "a", "answer": "reject"}, "b"),
        ("multi-label", None, {"accept": ["a", 2]}, ["a", "2"]),
        ("multi-label", None, {"accept": [], "options": []}, []),
        ("multi-label", ["a"], {"label": "a", "answer": "reject"}, []),
        ("spans", None, {"spans": [PER], "tokens": TOKENS, "_view_id": "ner_manual"}, "0-5 PER"),
        ("spans", None, {"tokens": TOKENS, "_view_id": "ner_manual"}, ""),
        ("spans", None, {"spans": [PER], "answer": "reject"}, SKIP),
    ],
)
def test_prodigy(task, labels, fields, answer):
    [annotation], [] = prodigy(task, labels, **fields)
    assert (told(annotation), annotation.text) == (answer, "Odile")


@pytest.mark.parametrize(
    ("task", "labels", "fields"),
    [
        ("single-label", ["a", "b", "c"], {"label": "a", "answer": "reject"}),
        ("single-label", None, {"label": "a", "answer": "reject"}),
        ("multi-label", ["a", "b"], {"label": "a"}),
        ("spans", None, {"spans": [PER], "_view_id": "ner"}),
        ("spans", None, {"accept": ["a"], "_view_id": "choice"}),
    ],
)
def test_a_part_of_an_answer_from_prodigy_is_no_answer(task, labels, fields):
    [], [rejection] = prodigy(task, labels, **fields)
    assert "Prodigy" in rejection.cause


def test_prodigy_names_the_item_the_annotator_and_the_time():
    fields = {"meta": {"id": 7}, "_annotator_id": "db-ana", "_timestamp": 1700000000}
    [annotation], [] = prodigy("single-label", accept=["a"], **fields)
    assert (annotation.id, annotation.annotator, annotation.at) == ("7", "prodigy:db-ana", 1.7e9)


@pytest.mark.parametrize(
    "other",
    [
        {"answer": "Paris"},
        {"Comments": "hm"},
        {"data": {"a": 1}, "fields": {"a": 1}, "items": [{"a": 1}]},
        {"action": "buy", "project": {"name": "p"}},
        {"annotation_id": 3, "lead_time": 2},
        {"entities": [], "relations": []},
    ],
)
def test_our_own_records_are_not_taken_for_a_tools(other):
    record = json.dumps({"id": "a", "text": "t", "label": "x"} | other)
    [annotation] = answers_in("a.jsonl", record)
    assert (annotation.id, annotation.label, annotation.annotator) == ("a", "x", "")


@pytest.mark.parametrize("name", ["export.json", "export.min.json", "export.csv"])
@pytest.mark.parametrize(("story", "task"), [("spans", "multi-label"), ("multi", "spans")])
def test_label_studio_answers_for_another_task_are_not_read_as_empty(name, story, task):
    path = CAPTURES / "label-studio" / story / name
    annotations, rejections = annotations_in(path, path.read_bytes(), task)
    assert all(each.skip for each in annotations)
    assert {"do not suit" in each.cause for each in rejections} == {True}


@pytest.mark.parametrize(
    "name", ["label-studio/multi/export.csv", "doccano/multi/export-confirmed/all.csv"]
)
def test_the_order_and_case_of_a_csvs_columns_do_not_matter(name):
    data = (CAPTURES / name).read_bytes().decode()
    header, *rows = csv.reader(io.StringIO(data))
    csv.writer(out := io.StringIO()).writerows(
        row[::-1] for row in (list(map(str.upper, header)), *rows)
    )
    turned, plain = (
        answers_in("all.csv", each, "multi-label", confirmed=True)
        for each in (out.getvalue(), data)
    )
    assert turned == plain and turned[0].labels == [APP]


def test_a_tools_own_number_is_never_an_items_id():
    task = json.loads((CAPTURES / "label-studio/single/export.json").read_bytes())[0]
    del task["data"]["item_id"]
    [found] = answers_in("a.json", json.dumps(task))
    assert (found.id, found.text, found.extra) == (None, "Loved the crème brûlée 😍", {})


def test_doccano_csv_keeps_a_known_label_with_a_hash_whole():
    data = "id,text,label,Comments\n1,a,C##C#F#,\n"
    [found] = answers_in("all.csv", data, "multi-label", ["C", "C#", "F#"], confirmed=True)
    assert found.labels == ["C#", "C", "F#"]


def brat(folder, text, ann, **settings):
    (folder / "doc.txt").write_bytes(text.encode())
    return annotations_in(folder / "doc.ann", ann, "spans", **settings)


@pytest.mark.parametrize(
    ("text", "ann", "span"),
    [
        ("Hi Odile", "T1\tPER 3 8\tOdile\r\nR1\tIs Arg1:T1 Arg2:T1\r\n#1\tNote T1\thm", (3, 8)),
        ("🎉 Odile", "T1\tPER 2 7\tOdile\n", (2, 7)),
        ("🎉 Odile", "T1\tPER 3 8\tOdile\n", (2, 7)),
        ("Hi\r\nOdile.", "T1\tPER 4 9\tOdile\n", (4, 9)),
        ("Hi\r\nOdile.", "T1\tPER 3 8\tOdile\n", (4, 9)),
        ("Odile\nRoy", "T1\tPER 0 5;6 9\tOdile Roy\n", (0, 9)),
    ],
)
def test_brat(tmp_path, text, ann, span):
    assert brat(tmp_path, text, ann) == (
        [Annotation("doc", spans=[Span(*span, "PER")], text=text)],
        [],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("T2\tPER 0 2;9 12\tHi Roy", "pieces"),
        ("T2\tPER 0 2;9 12", "pieces"),
        ("T2\tPER 0 5\tOdette", "not 'Odette'"),
        ("T2", "such as"),
    ],
)
def test_a_bad_brat_span_rejects_its_document(tmp_path, line, cause):
    [], [rejection] = brat(tmp_path, "Hi Odile Roy", f"T1\tPER 3 8\tOdile\n{line}\n")
    assert rejection.line == 2 and cause in rejection.cause


def test_an_empty_brat_file_cannot_say_that_it_was_reviewed(tmp_path):
    assert "files.confirmed" in brat(tmp_path, "Hi", "")[1][0].cause
    assert brat(tmp_path, "Hi", "", confirmed=False) == ([], [])
    assert brat(tmp_path, "Hi", "", confirmed=True) == (
        [Annotation("doc", spans=[], text="Hi")],
        [],
    )


def test_brat_takes_its_text_from_a_plain_file_beside_it(tmp_path):
    (tmp_path / "private").write_text("Hi")
    (tmp_path / "linked.txt").symlink_to(tmp_path / "private")
    for name in ("linked", "missing"):
        [], [rejection] = annotations_in(tmp_path / f"{name}.ann", "", "spans", confirmed=True)
        assert f"{name}.txt" in rejection.cause
