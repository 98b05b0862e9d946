"""Reads Label Studio's tasks (JSON export and API), flat rows, storage files and webhooks."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation
from aldaemon.tools.exports import ExportFormat, Questions, Source, shaped, with_column_names
from aldaemon.tools.label_studio.results import Work, class_name, filled, paths_in, signed, suits
from aldaemon.tools.label_studio.rows import BOOKKEEPING, MARKS, Rows
from aldaemon.tools.label_studio.task_fields import TaskFields


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[Work] = []
    completions: list[Work] = []


def recognises(record: Record, cells: bool) -> bool:
    if cells:
        return _respelt(record).keys() >= MARKS
    if "tasks" in record and "total_annotations" in record:
        return True
    project = record.get("project")
    if "action" in record and isinstance(project, dict) and "label_config" in project:
        return True
    return _is_task(record) or _is_stored(record) or record.keys() >= MARKS


def may_have_written(record: Record, cells: bool) -> bool:
    if cells:
        return "annotation_id" in _respelt(record)
    is_part = isinstance(record.get("data"), dict) or record.keys() & {"annotation_id", "action"}
    return bool(is_part) or recognises(record, cells)


class Reader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source, self._options = source, options
        self._fields = TaskFields(self._tasks_data(), options)
        self._rows: Rows | None = None
        self._questions = Questions(options)
        self._paths: dict[tuple[str, str], set[tuple[str, ...]]] = defaultdict(set)
        for record in self._records():
            with suppress(BadRecord):
                for _, work in self._works(record):
                    self._survey(work)

    def read(self, record: Record) -> Iterator[Annotation]:
        record = _respelt(record) if self._source.cells else record
        works = [(signed(blank, work), work) for blank, work in self._works(record)]
        standing = [(one.id, one.text, one.annotator) for one, _ in works if not one.retract]
        for blank, work in works:
            if blank.skip or blank.retract:
                if blank.skip or (blank.id, blank.text, blank.annotator) not in standing:
                    yield blank
            elif found := self._answer(record, blank, work):
                yield found

    def _answer(self, record: Record, blank: Annotation, work: Work) -> Annotation | None:
        control = self._questions.chosen()
        answered = {name for name, _, _ in work.answers()}
        is_unsaid = self._options.task == "spans" and not self._options.columns.label
        if is_unsaid and answered and control not in answered:
            raise BadRecord(
                f"only {short_repr(sorted(answered))} was answered; if that means that the text "
                f"has no spans, set columns.label to {short_repr(control)}"
            )
        if control and self._rows and _is_row(record):
            self._rows.check_is_answer(record, blank, control)
        found = filled(blank, work, self._options, control)
        for name in (found.labels or [found.label or ""]) if found and control else ():
            if len(paths := self._paths.get((control or "", name), ())) > 1:
                spelt = sorted(map(class_name, paths))
                raise BadRecord(
                    f"{short_repr(name)} is in several branches of the taxonomy; "
                    f"declare them in `labels` as {short_repr(spelt)}"
                )
        return found

    def _survey(self, work: Work) -> None:
        for name, form, value in () if work.is_skip else work.answers():
            is_suitable = suits(form, self._options, self._questions.is_named(name))
            paths = paths_in(value) if form == "classes" else []
            labels = [class_name(path, self._options.labels) for path in paths]
            if isinstance(value.get("labels"), list):
                labels += map(str, value["labels"])
            self._questions.note(name, is_suitable, labels)
            for label, path in zip(labels, paths, strict=False):
                if label in (self._options.labels or ()):
                    self._paths[name, label].add(tuple(path))

    def _works(self, record: Record) -> Iterator[tuple[Annotation, Work]]:
        if _is_row(record):
            if self._rows is None:
                self._rows = Rows(lambda: filter(_is_row, self._records()), self._options)
            yield from self._rows.works(record)
            return
        for task in _tasks(record):
            for work in task.annotations or task.completions:
                yield self._fields.without_address(self._fields.blank(task.data)), work

    def _records(self) -> Iterator[Record]:
        cells = self._source.cells
        for record in self._source.records():
            if may_have_written(record, cells):
                yield _respelt(record) if cells else record

    def _tasks_data(self) -> Iterator[dict[str, Any]]:
        for record in self._records():
            if _is_row(record):
                return
            with suppress(BadRecord):
                yield from (task.data for task in _tasks(record))


def _respelt(row: Record) -> Record:
    return with_column_names(row, BOOKKEEPING)


def _is_task(record: Record) -> bool:
    works = record.get("annotations", record.get("completions"))
    return isinstance(record.get("data"), dict) and isinstance(works, list)


def _is_stored(record: Record) -> bool:
    return "result" in record and "completed_by" in record and isinstance(record.get("task"), dict)


def _is_row(record: Record) -> bool:
    return "annotation_id" in record and not _is_task(record)


def _tasks(record: Record) -> list[_Task]:
    if isinstance(record.get("data"), dict):
        return [shaped(record, _Task, "Label Studio task")]
    if _is_stored(record):
        work = record
    elif "action" not in record:
        return shaped(record.get("tasks"), list[_Task], "page of Label Studio tasks")
    elif record["action"] == "ANNOTATIONS_DELETED":
        raise BadRecord("this webhook does not say whose annotation of which item was deleted")
    elif record["action"] in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
        work = record.get("annotation", ())
    else:
        return []
    task = shaped(record.get("task"), dict[str, Any], "Label Studio task")
    return [shaped({"data": task.get("data"), "annotations": [work]}, _Task, "Label Studio task")]


FORMAT = ExportFormat(Reader, recognises, may_have_written)
