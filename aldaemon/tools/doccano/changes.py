"""Finds what has changed in doccano, which has no webhooks and no list of changes."""

import io
import time
import zipfile
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from aldaemon.config.sections import Files
from aldaemon.errors import short_repr
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, TaskName
from aldaemon.tools.doccano.exports import EVERYONE, Reader, annotator
from aldaemon.tools.exports import ITEM_ID, REVIEW_ROUND, Source
from aldaemon.tools.http import Api, Page
from aldaemon.tools.protocol import Changes, Makers, RemoteTask, ToolError, TransientToolError

_PAGE = 500
_RECHECKS_PER_READ = 10
_EXPORT_SECONDS = 120
_RECOUNT_SECONDS = 60


class Assignment(Struct):
    assignee_id: int


class Example(Struct):
    id: int
    text: str | None = None
    meta: Any = None
    is_confirmed: bool = False
    score: float = 0
    assignments: list[Assignment] | None = None  # Versions before 1.8.5 have no assignments.

    def as_remote(self) -> RemoteTask:
        fields = self.meta if isinstance(self.meta, dict) else {}
        return RemoteTask.of(self.id, self.text, fields, self.score < 0, called="example")

    def exported(self, column: str, own: object = None) -> object:
        """In an export, metadata overwrites the example's own `id`, and `data` its text."""
        return self.meta.get(column, own) if isinstance(self.meta, dict) else own


class _Examples(Page[Example]):
    items: list[Example] = field(name="results")
    total: int = field(name="count")


class _Progress(Struct):
    total: int
    progress: list[dict[str, Any]]


class _Counts(Struct):
    """Two counts that are cheap to fetch, and that nearly every change alters."""

    progress: _Progress
    label_counts: bytes | None  # This is None when doccano cannot count them.


class _Label(Struct):
    label: int
    user: int
    start_offset: int = 0
    end_offset: int = 0


class _Confirmation(Struct):
    confirmed_by: int


class _Confirmations(Struct):
    results: list[_Confirmation]


class _Account(Struct):
    id: int


class _Job(Struct):
    task_id: str = ""
    ready: bool = False
    error: Any = None


class ChangeReader(ABC):
    def __init__(self, api: Api, path: str, task: TaskName) -> None:
        self._api, self._path = api, path
        self._options = ReadOptions(task, files=Files(confirmed=True, offsets="utf-16"))
        self._kind = "span" if task == "spans" else "category"
        self._examples: dict[int, Example] = {}
        self._read_at: _Counts | None = None  # This is None until the first read.
        self._recount_at = 0.0

    @abstractmethod
    def read(self, everything: bool) -> Changes: ...

    def sent(self, example: Example) -> None:
        # A later read finds out whether it is confirmed, and fetches its labels then.
        self._examples[example.id] = replace(example, is_confirmed=False)

    def examples(self, keys: Iterable[str]) -> list[Example]:
        return [self._examples[key] for key in sorted(map(int, keys)) if key in self._examples]

    def _counts(self) -> _Counts:
        progress = self._api.get(f"{self._path}/metrics/member-progress", _Progress)
        return _Counts(progress, self._label_counts())

    def _label_counts(self) -> bytes | None:
        """doccano fails to count them for as long as it holds labels of a member who has left."""
        if time.monotonic() < self._recount_at:
            return None
        try:
            return self._api.request_once("GET", f"{self._path}/metrics/{self._kind}-distribution")
        except TransientToolError:
            self._recount_at = time.monotonic() + _RECOUNT_SECONDS
            return None

    def _if_steady(self, counts: _Counts) -> _Counts:
        """If the counts changed during a read, force another: an undo would restore them."""
        return counts if self._counts() == counts else replace(counts, label_counts=b"")

    def _list(self, **query: str) -> dict[int, Example]:
        listed = self._api.pages(f"{self._path}/examples", _Examples, limit=_PAGE, **query)
        return {each.id: each for each in listed}

    def _looked_up(self, keys: set[int]) -> dict[int, Example]:
        found = (self._api.find(f"{self._path}/examples/{key}", Example) for key in sorted(keys))
        return {each.id: each for each in found if each}

    def _list_all(self) -> dict[int, Example]:
        found = self._list()
        return found | self._looked_up(self._examples.keys() - found.keys())

    def _answer(self, example: Example, labels: object, user: str) -> Annotation:
        row = {"text": example.text or "", "label": labels}
        return next(Reader(Source(lambda: [row], f"{user}.jsonl"), self._options).read(row))


class SharedReader(ChangeReader):
    """Reads a project that shares annotations, and so has one set of labels for each example.

    Labels may be edited after their example is confirmed. When the label counts change, every
    confirmed example is read again, a few at a time, starting with the newest and the oldest.
    """

    def __init__(self, api: Api, path: str, task: TaskName) -> None:
        super().__init__(api, path, task)
        self._confirmed: list[int] = []  # The oldest comes first.
        self._stale: dict[int, None] = {}  # The one that was read longest ago comes first.
        self._names: dict[int, str] = {}

    def read(self, everything: bool) -> Changes:
        counts = self._counts()
        moved, progress = counts != self._read_at, counts.progress
        examples = self._examples
        if everything or self._read_at is None:
            examples = self._list_all()
        elif moved:
            examples = self._updated(progress.total)
        changed = [each for key, each in examples.items() if self._examples.get(key) != each]
        fresh = [each.id for each in changed if each.is_confirmed]
        confirmed = [
            key
            for key in dict.fromkeys([*self._confirmed, *fresh, *examples])
            if key in examples and examples[key].is_confirmed
        ]
        stale = dict(self._stale)
        if moved or everything or (counts.label_counts is None and not stale):
            stale |= dict.fromkeys(confirmed)
            self._names = self._label_names()
        due = [key for key in confirmed[-_RECHECKS_PER_READ:] if key in stale]
        due = list(dict.fromkeys([*fresh, *due, *list(stale)[:_RECHECKS_PER_READ]]))
        # Someone may have reopened an example since it was listed, and be halfway through it.
        again = self._looked_up((set(due) - set(fresh)) & examples.keys())
        examples = examples | again
        remotes = [
            remote for each in (*changed, *again.values()) if (remote := self._remote_task(each))
        ]
        # List accounts after the tasks, so that anyone deleted before that read is left out.
        accounts = (
            {each.id for each in self._api.get("/v1/users", list[_Account])} if remotes else ()
        )
        for key in due:
            stale.pop(key, None)
        self._read_at = self._if_steady(counts) if remotes else counts
        self._examples, self._confirmed, self._stale = examples, confirmed, stale
        present = set(map(str, examples)) if moved or everything else None
        return Changes(remotes, present, {annotator(EVERYONE)}, accounts)

    def _updated(self, total: int) -> dict[int, Example]:
        """List confirmed or unconfirmed examples, whichever are fewer, and fetch any that left."""
        known = self._examples
        side = 2 * sum(each.is_confirmed for each in known.values()) < len(known)
        listed = self._list(confirmed=str(side).lower())
        left = {key for key, each in known.items() if each.is_confirmed == side} - listed.keys()
        examples = {key: each for key, each in known.items() if key not in left}
        examples |= listed | self._looked_up(left)
        return examples if len(examples) == total else self._list_all()

    def _label_names(self) -> dict[int, str]:
        types = self._api.get(f"{self._path}/{self._kind}-types", list[dict[str, Any]])
        return {each["id"]: each["text"] for each in types}

    def _remote_task(self, example: Example) -> RemoteTask | None:
        remote = example.as_remote()
        if not example.is_confirmed:  # Its labels may be our own suggestion.
            return remote
        path = f"{self._path}/examples/{example.id}"
        part = "spans" if self._kind == "span" else "categories"
        labels = self._api.get(f"{path}/{part}", list[_Label])
        # The example was deleted or reopened just now. The next read finds out which.
        if not (confirmations := self._api.get(f"{path}/states", _Confirmations).results):
            return None
        parts = {
            f"{each.start_offset} {each.end_offset} {each.label}": each.user for each in labels
        }
        remote.makers = Makers(confirmations[0].confirmed_by, parts)
        if any(each.label not in self._names for each in labels):
            self._names = self._label_names()
        labels.sort(key=lambda each: (each.start_offset, each.end_offset, each.label))
        named = [(each.start_offset, each.end_offset, self._names[each.label]) for each in labels]
        cell = named if self._kind == "span" else [name for *_, name in named]
        remote.add(self._answer, example, cell, EVERYONE)
        return remote


class PerUserReader(ChangeReader):
    """Reads a project without sharing, in which only an export shows everyone's labels."""

    def __init__(self, api: Api, path: str, task: TaskName) -> None:
        super().__init__(api, path, task)
        self._rest_until = 0.0
        self._answered: set[int] = set()

    def read(self, everything: bool) -> Changes:
        counts = self._counts()
        moved, progress = counts != self._read_at, counts.progress
        examples = self._examples
        if everything or self._read_at is None or progress.total != len(examples):
            examples = self._list_all()
        elif not moved or time.monotonic() < self._rest_until:
            return Changes([])
        started = time.monotonic()
        # If no work has been done, the progress list names exactly the members.
        by_user: dict[str, list[dict[str, Any]]] = {one["user"]: [] for one in progress.progress}
        if any(each.get("done") for each in progress.progress):
            by_user = self._export()
        rows = _by_example(by_user, examples)
        if None in rows:  # An example is new, or its text has been edited.
            examples = self._list_all()
            rows = _by_example(by_user, examples)
        # doccano keeps every export on its disk, so they are made sparingly.
        self._rest_until = started + 5 * (time.monotonic() - started)
        remotes = []
        for example in examples.values():
            remote = example.as_remote()
            for user, labels in rows.get(example.id, ()):
                remote.add(self._answer, example, labels, user)
            remotes.append(remote)
        # An example that was deleted since the list was made must not seem to have lost its labels.
        emptied = self._answered.difference(rows)
        gone = emptied - self._looked_up(emptied).keys()
        self._read_at = self._if_steady(counts)
        self._examples = {key: each for key, each in examples.items() if key not in gone}
        self._answered = examples.keys() & rows
        present = set(map(str, self._examples))
        members = set(map(annotator, by_user))
        return Changes([remote for remote in remotes if remote.key in present], present, members)

    def _export(self) -> dict[str, list[dict[str, Any]]]:
        """Fetch the confirmed rows of each current member."""
        order = {"format": "JSONL", "exportApproved": True}
        job = self._api.call("POST", f"{self._path}/download", _Job, order).task_id
        deadline = time.monotonic() + _EXPORT_SECONDS
        while not (state := self._api.get(f"/v1/tasks/status/{job}", _Job)).ready:
            if time.monotonic() > deadline:
                raise ToolError("doccano's export did not finish; is `doccano task` running?")
            time.sleep(0.3)
        if state.error:
            raise ToolError("doccano's export failed; see its log")
        content = self._api.request("GET", f"{self._path}/download", query={"taskId": job})
        decode = msgspec.json.Decoder(dict[str, Any]).decode_lines
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                names = sorted(archive.namelist())
                return {name.removesuffix(".jsonl"): decode(archive.read(name)) for name in names}
        except (zipfile.BadZipFile, msgspec.DecodeError):
            raise ToolError("doccano's export is not a zip of JSONL files") from None


def _by_example(
    by_user: Mapping[str, list[dict[str, Any]]], examples: Mapping[int, Example]
) -> dict[int | None, list[tuple[str, object]]]:
    """Group users and labels by example. Rows that fit no example go under None."""
    by_text = defaultdict(list)
    for example in examples.values():
        by_text[str(example.exported("data", example.text))].append(example)
    rows = defaultdict(list)
    for user, exported in by_user.items():
        for row in exported:
            key = _example_of(row, by_text.get(str(row.get("text")), []))
            rows[key].append((user, row.get("entities", row.get("label"))))
    return rows


def _example_of(row: Mapping[str, Any], same_text: list[Example]) -> int | None:
    fitting = [each for each in same_text if each.exported("id", each.id) == row.get("id")]
    # An export rounds long numbers, so an id from metadata may not come back as it was.
    fitting = fitting or [each for each in same_text if each.exported("id") is not None]
    for column in (ITEM_ID, REVIEW_ROUND):
        fitting = [each for each in fitting if each.exported(column) == row.get(column)] or fitting
    if len({each.text for each in fitting}) > 1:
        raise ToolError(
            "doccano's export cannot tell the examples "
            f"{short_repr([each.id for each in fitting])} apart, since `id` and `data` in their "
            "metadata hide their own; import them without those fields"
        )
    return fitting[0].id if fitting else None
