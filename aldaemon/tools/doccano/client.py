"""Connects to a doccano project for text classification or sequence labelling."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import structlog
from msgspec import Struct

from aldaemon.config.sections import Connector
from aldaemon.formats.containers.field_names import set_aside
from aldaemon.formats.fields.offsets import to_utf16
from aldaemon.records import Span, TaskName
from aldaemon.tools.doccano.changes import (
    Assignment,
    ChangeReader,
    Example,
    PerUserReader,
    SharedReader,
)
from aldaemon.tools.exports import ITEM_ID
from aldaemon.tools.http import Api
from aldaemon.tools.protocol import (
    Access,
    Changes,
    OutgoingTask,
    Question,
    RejectedRecord,
    RemoteTask,
    ToolError,
    ToolProject,
    Wanted,
    choose_question,
    identity_of,
    with_notice,
)

log = structlog.get_logger()

# In doccano's exports, metadata of these names would overwrite the example's own columns.
_TAKEN = ("id", "data", "text", "label", "categories", "entities", "relations", "Comments")


class _Project(Struct):
    name: str
    project_type: str
    resourcetype: str
    collaborative_annotation: bool
    single_class_classification: bool = False
    guideline: str = ""
    description: str = ""
    created_at: datetime | None = None


class _Member(Struct):
    user: int
    rolename: str


class _LabelType(Struct):
    id: int
    text: str


class Client:
    tasks_per_send = 1
    _reader: ChangeReader  # It is chosen by open(), which comes before the other calls.

    def __init__(self, connector: Connector, access: Access, wanted: Wanted) -> None:
        self._api = Api("doccano", connector, access)
        self._api.headers["Authorization"] = f"Token {access.token}"
        self._path = f"/v1/projects/{connector.project}"
        self._connector, self._wanted = connector, wanted
        self._identity: str | None = None

    def close(self) -> None:
        self._api.close()

    def open(self) -> ToolProject:
        project = self._project = self._api.get(self._path, _Project)
        task: TaskName
        if project.project_type == "SequenceLabeling":
            task, types, self._labels_path = "spans", "span-types", "spans"
        elif project.project_type == "DocumentClassification":
            task = "single-label" if project.single_class_classification else "multi-label"
            types, self._labels_path = "category-types", "categories"
        else:
            raise ToolError(
                "the doccano project should be for text classification or sequence labelling"
            )
        found = self._api.get(f"{self._path}/{types}", list[_LabelType])
        self._label_ids = {each.text: each.id for each in found}
        asked = Question(self._labels_path, task, list(self._label_ids))
        question = choose_question([asked], None, self._wanted)
        kind = SharedReader if project.collaborative_annotation else PerUserReader
        identity = identity_of(self._connector, project.created_at)
        self._members: list[_Member] | None = None
        if identity != self._identity or not isinstance(self._reader, kind):
            self._identity = identity
            self._reader = kind(self._api, self._path, question.task)
            if self._connector.suggestions and kind is PerUserReader:
                log.warning("tool_suggestions_off", cause="the project does not share annotations")
        return ToolProject(question.task, question.labels, project.name, identity)

    def read(self, everything: bool) -> Changes:
        return self._reader.read(everything)

    def send(self, tasks: Sequence[OutgoingTask], crowded: bool) -> list[RemoteTask]:
        (outgoing,) = tasks
        meta = {
            set_aside(name, outgoing.fields) if name in _TAKEN else name: value
            for name, value in outgoing.fields.items()
        } | outgoing.marks()
        body = {"text": outgoing.item.display_text, "meta": meta, "score": _score(outgoing)}
        example = self._api.call("POST", f"{self._path}/examples", Example, body)
        self._add_suggestion(example, outgoing)
        # This comes last, so that after a failure the reader finds the example as a new one.
        self._reader.sent(example)
        return [example.as_remote()]

    def promote(self, remote: RemoteTask, outgoing: OutgoingTask) -> None:
        path = f"{self._path}/examples/{remote.key}"
        example = self._api.call("PATCH", path, Example, {"score": _score(outgoing)})
        self._reader.sent(example)
        if example.is_confirmed or not (outgoing.classes or outgoing.spans):
            return
        if not self._api.get(f"{path}/{self._labels_path}", list[Any]):  # Nobody has started on it.
            self._add_suggestion(example, outgoing)

    def arrange(self, notice: str | None, crowded: bool, waiting: Collection[str]) -> None:
        for example in self._reader.examples(waiting):
            self._assign(example)
        if self._texts_to_change(notice):
            self.open()  # Someone may have edited them since they were last read.
            change = self._texts_to_change(notice) | {"resourcetype": self._project.resourcetype}
            self._project = self._api.call("PATCH", self._path, _Project, change)

    def _assign(self, example: Example) -> None:
        """From 1.8.5, only admins see an example that is not assigned to them."""
        if example.assignments is None:
            return
        if self._members is None:
            self._members = self._api.get(f"{self._path}/members", list[_Member])
        holders = {each.assignee_id for each in example.assignments}
        is_ours = isinstance(example.meta, dict) and ITEM_ID in example.meta
        if not is_ours and any(member.user in holders for member in self._members):
            return  # An admin has already shared out the work.
        for user in {m.user for m in self._members if m.rolename != "project_admin"} - holders:
            body = {"example": example.id, "assignee": user}
            with suppress(RejectedRecord):  # It has just been assigned or deleted.
                self._api.request("POST", f"{self._path}/assignments", body)
            example.assignments.append(Assignment(user))

    def _texts_to_change(self, notice: str | None) -> dict[str, str]:
        """The guideline is behind a button, so the notice also goes in the description."""
        texts = {"guideline": self._project.guideline, "description": self._project.description}
        wanted = {name: with_notice(text, notice) for name, text in texts.items()}
        if not wanted["description"]:
            del wanted["description"]  # doccano rejects an empty description.
        return {name: text for name, text in wanted.items() if text != texts[name]}

    def _add_suggestion(self, example: Example, outgoing: OutgoingTask) -> None:
        """This is never retried: on a confirmed example, it would be taken for an answer."""
        if not self._project.collaborative_annotation:
            return  # Only our own user would see it.
        labels = [{"label": self._label_ids[name]} for name in outgoing.classes or ()]
        labels += [
            {"label": self._label_ids[s.label], "start_offset": s.start, "end_offset": s.end}
            for s in _as_stored(outgoing, example.text or "")
        ]
        path = f"{self._path}/examples/{example.id}/{self._labels_path}"
        for label in labels:
            with suppress(RejectedRecord):  # For example, a span may overlap another.
                self._api.request_once("POST", path, label)


def _score(outgoing: OutgoingTask) -> float:
    """A negative score puts it before others' examples under "Lowest score first"."""
    return outgoing.order - 1


def _as_stored(outgoing: OutgoingTask, stored: str) -> list[Span]:
    """doccano strips a text's outer white space, and its editor counts UTF-16 units."""
    text = outgoing.item.display_text
    if not outgoing.spans or stored.strip() != text.strip():
        return []
    shift = (len(stored) - len(stored.lstrip())) - (len(text) - len(text.lstrip()))
    moved = [
        Span(max(span.start + shift, 0), min(span.end + shift, len(stored)), span.label)
        for span in outgoing.spans
    ]
    return to_utf16(stored, [span for span in moved if span.start < span.end])
