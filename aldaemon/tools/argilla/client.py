"""Connects to a dataset in Argilla 2."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from msgspec import Struct

from aldaemon.config.sections import Connector, Files
from aldaemon.errors import short_repr
from aldaemon.formats.fields.offsets import to_utf16
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, TaskName
from aldaemon.tools.argilla.exports import REVIEW_MARK, item_id, read_response
from aldaemon.tools.http import Api, Page
from aldaemon.tools.protocol import (
    Access,
    Changes,
    OutgoingTask,
    Question,
    RemoteTask,
    ToolError,
    ToolProject,
    Wanted,
    choose_question,
    id_of_text,
    with_notice,
)

_TASKS: dict[str, TaskName] = {
    "label_selection": "single-label",
    "multi_label_selection": "multi-label",
    "span": "spans",
}
_PAGE = 1000
# Annotators filter on this metadata to get our batch out of a dataset that holds other records.
_MARK = {"aldaemon": "chosen"}


class _Dataset(Struct):
    id: str
    name: str
    workspace_id: str
    guidelines: str | None = None


class _User(Struct):
    id: str
    role: str


class _Part(Struct):
    """A field, a question or a metadata property."""

    id: str
    name: str
    settings: dict[str, Any]
    required: bool | None = None


class _Record(Struct):
    id: str
    fields: dict[str, Any]
    external_id: str | None = None
    metadata: dict[str, Any] | None = None
    responses: list[dict[str, Any]] | None = None


class Client:
    tasks_per_send = 100

    def __init__(self, connector: Connector, access: Access, wanted: Wanted) -> None:
        self._api = Api("Argilla", connector, access)
        self._api.headers["X-Argilla-Api-Key"] = access.token
        self._name = str(connector.project)
        self._asked = connector.question, wanted
        self._known: set[str] = set()
        self._external_ids: set[str | None] = set()
        self._rest_until = 0.0

    def close(self) -> None:
        self._api.close()

    def open(self) -> ToolProject:
        datasets = self._api.get("/api/v1/me/datasets", Page[_Dataset]).items
        named = [each for each in datasets if self._name in (each.id, each.name)]
        if len(named) != 1:
            raise ToolError(
                f"Argilla has {len(named) or 'no'} datasets named {short_repr(self._name)}: "
                "set connector.project to the id in the dataset's address"
            )
        self._dataset = named[0]
        self._path = f"/api/v1/datasets/{self._dataset.id}"
        parts = {
            each.name: each for each in self._api.get(f"{self._path}/questions", Page[_Part]).items
        }
        questions = [
            Question(name, task, [option["value"] for option in part.settings["options"]])
            for name, part in parts.items()
            if (task := _TASKS.get(part.settings["type"]))
        ]
        question = choose_question(questions, *self._asked)
        self._question = parts[question.name]
        self._fields = self._api.get(f"{self._path}/fields", Page[_Part]).items
        self._text_field = self._question.settings.get("field") or _text_field(self._fields)
        self._options = ReadOptions(question.task, files=Files(offsets="utf-16"))
        self._can_mark = False
        self._us = self._api.get("/api/v1/me", _User)
        shows = {f.name: bool(f.required) for f in self._fields if f.name != self._text_field}
        return ToolProject(
            question.task, question.labels, self._dataset.name, self._dataset.id, shows
        )

    def read(self, everything: bool) -> Changes:
        """Argilla does not mark a record whose response was edited, so all are read each time."""
        started = time.monotonic()
        if not everything and started < self._rest_until:
            return Changes([])
        listed = self._api.pages(
            f"{self._path}/records", Page[_Record], include="responses", limit=_PAGE
        )
        records = {each.id: each for each in listed}
        unlisted = self._known - records.keys()
        present = {*records, *filter(self._exists, unlisted)}
        # List members after the records, so that anyone deleted before that read is left out.
        members = self._members(records.values())
        self._known, self._external_ids = present, {each.external_id for each in records.values()}
        self._rest_until = started + 4 * (time.monotonic() - started)
        return Changes(
            [self._remote_task(each) for each in records.values()], set(present), members
        )

    def _exists(self, key: str) -> bool:
        return self._api.find(f"/api/v1/records/{key}", dict) is not None

    def _members(self, records: Iterable[_Record]) -> set[str]:
        """Deleting a user deletes their responses. Only an owner may list every user."""
        scope = "" if self._us.role == "owner" else f"/workspaces/{self._dataset.workspace_id}"
        users = {user.id for user in self._api.get(f"/api/v1{scope}/users", Page[_User]).items}
        users.update(str(one.get("user_id")) for each in records for one in each.responses or ())
        return {f"argilla:{user}" for user in users}

    def send(self, tasks: Sequence[OutgoingTask], crowded: bool) -> list[RemoteTask]:
        by_id = {self._external_id(outgoing): outgoing for outgoing in tasks}
        records = [self._record(external_id, outgoing) for external_id, outgoing in by_id.items()]
        made = self._upsert(records)
        self._known.update(each.id for each in made)
        return [
            by_id[each.external_id].as_remote(each.id) for each in made if each.external_id in by_id
        ]

    def _external_id(self, outgoing: OutgoingTask) -> str:
        review = "" if outgoing.review is None else str(outgoing.review)
        usual = outgoing.item.id + (review and REVIEW_MARK + review)
        if usual not in self._external_ids:
            return usual
        # Another text has this id. Argilla would overwrite it, and keep its responses for ours.
        return f"{outgoing.item.id}{REVIEW_MARK}{review}~{id_of_text(outgoing.item.display_text)}"

    def _record(self, external_id: str, outgoing: OutgoingTask) -> dict[str, Any]:
        """A record can have only the dataset's fields, so the others are sent as metadata."""
        kinds = {field.name: field.settings["type"] for field in self._fields}
        fields = {
            name: str(value) if kinds[name] == "text" else value
            for name, value in outgoing.fields.items()
            if name in kinds
        }
        others = {name: value for name, value in outgoing.fields.items() if name not in kinds}
        return {
            "external_id": external_id,
            "fields": fields | {self._text_field: outgoing.item.display_text},
            "metadata": others | _MARK,
            "suggestions": self._suggestions(outgoing),
        }

    def promote(self, remote: RemoteTask, outgoing: OutgoingTask) -> None:
        outgoing = outgoing.fitted_to(remote)
        own = self._api.get(f"/api/v1/records/{remote.key}", _Record).metadata or {}
        change = {"metadata": own | _MARK, "suggestions": self._suggestions(outgoing)}
        self._upsert([{"id": remote.key} | change])

    def arrange(self, notice: str | None, crowded: bool, waiting: Collection[str]) -> None:
        guidelines = self._dataset.guidelines or ""
        if with_notice(guidelines, notice) != guidelines:
            own = self._api.get(self._path, _Dataset).guidelines or ""
            change = {"guidelines": with_notice(own, notice) or None}
            self._dataset = self._api.call("PATCH", self._path, _Dataset, change)

    def _upsert(self, records: Sequence[object]) -> list[_Record]:
        if not self._can_mark:
            path = f"/api/v1/me/datasets/{self._dataset.id}/metadata-properties"
            for name in _MARK.keys() - {
                each.name for each in self._api.get(path, Page[_Part]).items
            }:
                terms = {"name": name, "title": name, "settings": {"type": "terms"}}
                self._api.request("POST", f"{self._path}/metadata-properties", terms)
            self._can_mark = True
        self._rest_until = 0  # Whether or not this succeeds, the next read must not be put off.
        path = f"{self._path}/records/bulk"
        return self._api.call("PUT", path, Page[_Record], {"items": records}).items

    def _remote_task(self, record: _Record) -> RemoteTask:
        fields = dict(record.fields)
        text = fields.pop(self._text_field, None)
        text = text if isinstance(text, str) else None
        item = item_id(record.external_id) or id_of_text(text or record.id)
        review = (record.external_id or "").partition(REVIEW_MARK)[2].partition("~")[0]
        queued = _MARK.items() <= (record.metadata or {}).items()
        review_round = int(review) if review.isdecimal() else None
        remote = RemoteTask(record.id, item, text, review_round, queued, fields=fields)
        blank = Annotation(item, text=text)
        for response in record.responses or ():
            remote.add(read_response, blank, response, self._options, self._question.name)
        remote.note_shown(fields)
        return remote

    def _suggestions(self, outgoing: OutgoingTask) -> list[dict[str, Any]]:
        text = outgoing.item.display_text
        # The editor counts UTF-16 units, but the server checks them against code points.
        spans = [span for span in to_utf16(text, outgoing.spans or ()) if span.end <= len(text)]
        suggestion = {"question_id": self._question.id, "type": "model", "agent": "aldaemon"}
        if outgoing.classes and self._question.settings["type"] == "label_selection":
            return [suggestion | {"value": outgoing.classes[0], "score": outgoing.confidence}]
        value = spans or outgoing.classes
        return [suggestion | {"value": value}] if value else []


def _text_field(fields: Sequence[_Part]) -> str:
    names = [field.name for field in fields if field.settings["type"] == "text"]
    if "text" in names or len(names) == 1:
        return "text" if "text" in names else names[0]
    raise ToolError(f'the Argilla dataset needs one text field, or one named "text": {names}')
