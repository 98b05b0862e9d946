"""Keeps our copy of the tool's tasks, and combines their answers for each item."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import short_repr
from aldaemon.identity import normal_form
from aldaemon.records import Annotation, Offer
from aldaemon.system.disk import write_file
from aldaemon.tools.protocol import Changes, Connection, RemoteTask, id_of_text, review_round

T = TypeVar("T")

_DELETED = "deleted-in-tool"


class Snapshot(Struct):
    """The current answers under one id in the tool, at most one for each annotator and text.

    Tasks that came from elsewhere may use one id for several texts.
    """

    connection: Connection
    id: str
    texts: list[str | None]
    annotations: list[Annotation]  # Of two for the same item, the later one counts.
    problems: list[str]
    # This is the latest round whose review was answered, perhaps with an unchanged label.
    reviewed: int | None = None
    members: Collection[str] | None = None  # Only these can have retracted an answer.


class StateFile(Generic[T]):
    """One connection's part of a small file. Other connections' parts are kept for them."""

    def __init__(self, path: Path, name: str, older_name: str, shape: type[T]) -> None:
        self._path, self._name, self._shape = path, name, shape
        try:
            self._parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        except (FileNotFoundError, msgspec.DecodeError):
            self._parts = {}
        if older_name in self._parts:
            self._parts.setdefault(name, self._parts.pop(older_name))

    def read(self) -> T | None:
        try:
            return msgspec.json.decode(self._parts[self._name], type=self._shape)
        except (KeyError, msgspec.DecodeError):
            return None

    def write(self, value: T) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        content = msgspec.json.encode({**self._parts, self._name: value})
        write_file(self._path, content, durable=False)


class RemoteTaskIndex:
    """Indexes the tool's tasks, and saves those of items that have ever had an answer.

    An item may have several tasks. Without the saved copy, a task that was deleted before a restart
    would look as if its annotators had retracted their answers.
    """

    def __init__(self, state_file: StateFile[list[RemoteTask]], name: str, address: str) -> None:
        self._state_file = state_file
        # The keys are the item, then the task's key.
        self._tasks: dict[str, dict[str, RemoteTask]] = defaultdict(dict)
        self._by_text: dict[str | None, dict[str, RemoteTask]] = defaultdict(dict)
        self._members: Collection[str] | None = None
        self._unchosen: set[str] = set()  # These open tasks have no place in our order.
        self._ever_answered: set[str] = set()
        self._unreported: dict[str, None] = {}
        for task in state_file.read() or []:
            self.put(replace(task, gone=True))
            self._ever_answered.add(task.item)
        self._unreported.clear()
        self.connection = Connection(name, address, frozenset(self._ever_answered))

    def crowded(self, offers: Sequence[Offer]) -> bool:
        """Whether annotators could be given a task that we did not choose, unless we sort them."""
        ours = self.keys_of(offers)
        return bool(offers) and len(self._unchosen) > len(ours & self._unchosen)

    def put(self, task: RemoteTask) -> None:
        task.fields = {}
        before = self._tasks[task.item].get(task.key)
        if before == task:
            return
        if before:
            self._by_text[_text_id(before.text)].pop(task.key, None)
        self._tasks[task.item][task.key] = self._by_text[_text_id(task.text)][task.key] = task
        if task.answered or task.queued or task.gone:
            self._unchosen.discard(task.key)
        else:
            self._unchosen.add(task.key)
        if task.answered:
            self._ever_answered.add(task.item)
        if task.item in self._ever_answered:
            self._unreported[task.item] = None

    def update(self, changes: Changes, offers: Sequence[Offer]) -> None:
        if changes.members is not None:
            self._members = changes.members
        for task in changes.tasks:
            self.put(self._with_deleted_work(task, changes.accounts))
        if changes.present is None:
            return
        awaited = self.keys_of(offers)
        tasks = [task for by_key in self._tasks.values() for task in by_key.values()]
        for task in tasks:
            if not task.gone and task.key not in changes.present:
                skip = Annotation(task.item, skip=True, annotator=_DELETED, text=task.text)
                answers = [skip] if task.key in awaited and not task.answered else task.annotations
                self.put(replace(task, gone=True, annotations=answers))

    def find(self, offer: Offer) -> RemoteTask | None:
        """Find an offer's task by its text, since the id could come from another project."""
        review = review_round(offer)
        tasks = [
            task
            for task in self._by_text.get(_text_id(offer.item.display_text), {}).values()
            if task.review == review and (not task.gone or _was_skipped_by_deletion(task))
        ]
        return max(
            tasks,
            key=lambda task: (task.answered, task.queued, task.item == offer.item.id),
            default=None,
        )

    def news(self) -> list[Snapshot]:
        if not self._unreported:
            return []
        self._state_file.write(
            [c for item in self._ever_answered for c in self._tasks[item].values()]
        )
        news = [self._snapshot(item) for item in self._unreported]
        self._unreported.clear()
        return news

    def keys_of(self, offers: Sequence[Offer]) -> set[str]:
        return {task.key for offer in offers if (task := self.find(offer))}

    def _with_deleted_work(self, task: RemoteTask, accounts: Collection[int]) -> RemoteTask:
        """Keep an answer whose only loss is the work of accounts that were deleted."""
        before = self._tasks[task.item].get(task.key)
        if not (accounts and before and before.makers and before.text == task.text):
            return task
        if task.makers == before.makers or task.makers != before.makers.among(accounts):
            return task
        return replace(before, queued=task.queued, gone=False)

    def _snapshot(self, item: str) -> Snapshot:
        tasks = self._tasks[item].values()
        ordered = sorted(tasks, key=lambda task: (task.review is not None, task.review, task.key))
        answers = [replace(each, id=item) for task in ordered for each in task.annotations]
        # The last one wins: any answer beats a skip, and a newer answer an older one.
        answers.sort(key=lambda each: (not each.skip, each.at or 0))
        pairs = _texts_of_pairs(e for c in ordered if c.review is None for e in c.annotations)
        latest: dict[object, Annotation] = {}
        for each in answers:
            if each.text not in pairs:
                whose = each.annotator, _text_id(each.text)
                latest.pop(whose, None)
                latest[whose] = each
        reviews = [task.review for task in ordered if task.review is not None and task.answered]
        return Snapshot(
            connection=self.connection,
            id=item,
            texts=list(dict.fromkeys(task.text for task in ordered)),
            annotations=list(latest.values()),
            problems=[*(problem for c in ordered for problem in c.problems), *pairs.values()],
            reviewed=max(reviews, default=None),
            members=self._members,
        )


def _text_id(text: str | None) -> str | None:
    return None if text is None else id_of_text(normal_form(text))


def _was_skipped_by_deletion(task: RemoteTask) -> bool:
    return any(each.annotator == _DELETED for each in task.annotations)


def _texts_of_pairs(answers: Iterable[Annotation]) -> dict[str | None, str]:
    """Find the texts whose answer depends on another field, and explain each problem."""
    by_text: dict[str | None, list[Annotation]] = defaultdict(list)
    for each in answers:
        if each.extra and not each.skip:
            by_text[each.text].append(each)
    return {
        text: (
            f"several tasks have the text {short_repr(text)}, and differ in their answers and in "
            f"{short_repr(list(first.extra))}; give each task its own item_id, or make the answers "
            "agree"
        )
        for text, (first, *others) in by_text.items()
        if any(each.extra != first.extra for each in others)
        and any(_said(each) != _said(first) for each in others)
    }


def _said(answer: Annotation) -> object:
    return answer.label, set(answer.labels or ()), set(answer.spans or ())
