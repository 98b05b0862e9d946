"""Connects to a project in the Community edition of Label Studio."""

import html
import re
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import structlog
from msgspec import Struct

from aldaemon.config.sections import Connector
from aldaemon.formats.options import ReadOptions
from aldaemon.tools.exports import ITEM_ID
from aldaemon.tools.label_studio.api import LabelStudioApi, Task
from aldaemon.tools.label_studio.page import Control, Page
from aldaemon.tools.label_studio.results import read_work
from aldaemon.tools.label_studio.task_fields import UNNAMED_TEXT
from aldaemon.tools.protocol import (
    NOTICE_HEADING,
    Access,
    Changes,
    OutgoingTask,
    RejectedRecord,
    RemoteTask,
    ToolProject,
    Wanted,
    choose_question,
    identity_of,
)
from aldaemon.tools.shown_fields import value_at

log = structlog.get_logger()

# Annotators see only the predictions of one version, so ours never changes.
MODEL_VERSION = "aldaemon"
_BY_SCORE = "Uncertainty sampling"
# A change may be committed a little after its timestamp.
_OVERLAP = timedelta(seconds=5)
# The CSS class remembers whether the project's instructions used to open by themselves.
_NOTICE = re.compile(r'<div class="aldaemon-stop-(shown|hidden)">.*?</div>', re.DOTALL)


class _Project(Struct):
    label_config: str
    parsed_label_config: dict[str, Control]
    title: str | None = None
    created_at: datetime | None = None
    model_version: str | None = None
    sampling: str | None = None
    expert_instruction: str | None = None
    show_instruction: bool = False


class _Imported(Struct):
    task_ids: list[int] = []


class Client:
    tasks_per_send = 100

    def __init__(self, connector: Connector, access: Access, wanted: Wanted) -> None:
        self._api = LabelStudioApi(connector, access)
        self._path = f"/api/projects/{connector.project}"
        self._connector, self._wanted = connector, wanted
        self._times: dict[int, datetime | None] = {}  # This holds each task's last known change.
        self._newest: datetime | None = None
        self._quiet_from = 0.0  # A read that starts after this has seen all up to `_newest`.
        self._settled = False
        self._predicted = False

    def close(self) -> None:
        self._api.close()

    def open(self) -> ToolProject:
        project = self._project = self._api.get(f"{self._path}/", _Project)
        page = Page(project.label_config, project.parsed_label_config, self._wanted.labels)
        question = choose_question(page.questions(), self._connector.question, self._wanted)
        self._question, self._control = question, project.parsed_label_config[question.name]
        self._text_field = self._control.inputs[0].value
        self._paths = page.choice_paths(question.name)
        self._shows = page.other_fields(question.name)
        self._options = ReadOptions(question.task, self._wanted.labels)
        identity = identity_of(self._connector, project.created_at)
        return ToolProject(
            question.task, question.labels, project.title or "", identity, self._shows
        )

    def read(self, everything: bool) -> Changes:
        started, head = time.monotonic(), self._api.newest()
        newest, before = head.tasks[0].updated_at if head.tasks else None, self._newest
        times = self._times
        # Time runs backwards when the tool is restored from a backup.
        if everything or not before or not newest or newest < before:
            everything, times, tasks = True, {}, self._api.tasks(since=None)
        elif newest != before or not self._settled:
            tasks = self._changed(self._api.times(before - _OVERLAP))
        else:
            tasks = []
        times = times | {task.id: task.updated_at for task in tasks} if tasks else times
        miscounted = not everything and len(times) != head.total
        if miscounted:
            present = self._api.times(since=None)
            missed = self._changed({key: present[key] for key in present.keys() - times.keys()})
            times = {key: at for key, at in times.items() if key in present}
            times |= {task.id: task.updated_at for task in missed}
            tasks += missed
        remotes = [self._remote_task(task) for task in tasks]
        if newest != before:
            self._quiet_from = time.monotonic() + _OVERLAP.total_seconds()
        self._times, self._newest, self._settled = times, newest, started > self._quiet_from
        return Changes(remotes, set(map(str, times)) if everything or miscounted else None)

    def _changed(self, times: Mapping[int, datetime]) -> list[Task]:
        unseen = [at for key, at in times.items() if self._times.get(key) != at]
        return self._api.tasks(since=min(unseen)) if unseen else []

    def send(self, tasks: Sequence[OutgoingTask], crowded: bool) -> list[RemoteTask]:
        by_score = crowded or self._project.sampling == _BY_SCORE
        bodies = [self._task(outgoing, by_score) for outgoing in tasks]
        query = {"return_task_ids": "true"}
        made = self._api.call("POST", f"{self._path}/import", _Imported, bodies, query).task_ids
        if len(made) != len(tasks):
            return []  # The import runs in the background, and a later read finds its tasks.
        self._times |= dict.fromkeys(made)
        self._predicted |= any(body["predictions"] for body in bodies)
        return [
            outgoing.as_remote(key, queued=bool(body["predictions"]))
            for outgoing, key, body in zip(tasks, made, bodies, strict=True)
        ]

    def promote(self, remote: RemoteTask, outgoing: OutgoingTask) -> None:
        prediction = self._prediction(outgoing.fitted_to(remote), outgoing.order)
        self._api.request("POST", "/api/predictions/", prediction | {"task": int(remote.key)})
        self._predicted = True

    def arrange(self, notice: str | None, crowded: bool, waiting: Collection[str]) -> None:
        if not self._settings_to_change(notice, crowded):
            return
        self.open()  # Someone may have edited the instructions since they were last read.
        if change := self._settings_to_change(notice, crowded):
            try:
                self._api.request("PATCH", f"{self._path}/", change)
            except RejectedRecord:
                self._predicted = False  # Our version is rejected once its predictions are deleted.
                raise
            log.info("tool_project_changed", settings=sorted(change))
            self.open()

    def _settings_to_change(self, notice: str | None, crowded: bool) -> dict[str, Any]:
        project = self._project
        wanted: dict[str, Any] = {}
        if self._predicted and project.model_version != MODEL_VERSION:
            wanted["model_version"] = MODEL_VERSION
        if self._predicted and crowded and project.sampling != _BY_SCORE:
            wanted["sampling"] = _BY_SCORE
        instructions = project.expert_instruction or ""
        found = _NOTICE.search(instructions)
        own = _NOTICE.sub("", instructions)
        shown = found[1] == "shown" if found else project.show_instruction
        if notice is None and found:
            wanted |= {"expert_instruction": own, "show_instruction": shown}
        elif notice is not None and not (found and notice in html.unescape(found[0])):
            block = (
                f'<div class="aldaemon-stop-{"shown" if shown else "hidden"}">'
                f"<h2>{NOTICE_HEADING}</h2><p>{html.escape(notice)}</p><hr></div>"
            )
            wanted |= {"expert_instruction": block + own, "show_instruction": True}
        return wanted

    def _remote_task(self, task: Task) -> RemoteTask:
        fields = _without(task.data, self._text_field)
        plain = fields.pop(UNNAMED_TEXT, None)
        text = value_at(task.data, self._text_field) or plain
        text = text if isinstance(text, str) else None
        queued = any(each.model_version == MODEL_VERSION for each in task.predictions)
        self._predicted |= queued
        remote = RemoteTask.of(task.id, text, fields, queued)
        data = {"text": text, ITEM_ID: remote.item}
        for work in task.annotations:
            remote.add(read_work, data, work, self._options, self._question.name)
        remote.note_shown({name: value_at(task.data, name) for name in self._shows})
        return remote

    def _task(self, outgoing: OutgoingTask, by_score: bool) -> dict[str, Any]:
        ours = {self._text_field: outgoing.item.display_text} | outgoing.marks()
        data = _nested(_without(outgoing.fields, self._text_field) | ours)
        prediction = self._prediction(outgoing, outgoing.order if by_score else outgoing.confidence)
        wanted = by_score or prediction["result"]
        return {"data": data, "predictions": [prediction] if wanted else []}

    def _prediction(self, outgoing: OutgoingTask, score: float | None) -> dict[str, Any]:
        text = outgoing.item.display_text
        values: list[dict[str, Any]] = [
            {"start": s.start, "end": s.end, "text": text[s.start : s.end], "labels": [s.label]}
            for s in outgoing.spans or ()
        ]
        if outgoing.classes:
            chosen = [self._paths.get(name, name) for name in outgoing.classes]
            values = [{self._control.type.lower(): chosen}]
        common = {
            "from_name": self._question.name,
            "to_name": self._control.to_name[0],
            "type": self._control.type.lower(),
        }
        result = [{"id": f"al{n}", **common, "value": value} for n, value in enumerate(values)]
        return {"model_version": MODEL_VERSION, "score": score or 0, "result": result}


def _without(data: Mapping[str, Any], path: str) -> dict[str, Any]:
    first, _, rest = path.partition(".")
    kept = {name: value for name, value in data.items() if name != path}
    if isinstance(kept.get(first), Mapping):
        kept[first] = _without(kept[first], rest)
    return kept


def _nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the dots in the names into nesting."""
    data: dict[str, Any] = {}
    for path, value in fields.items():
        first, dot, rest = path.partition(".")
        if dot:
            beside = data[first] if isinstance(data.get(first), dict) else {}
            value = _nested({**beside, rest: value})
        data[first] = value
    return data
