"""The scripted annotator, which knows the right answer for each item of its pool."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from redis import RedisError

from aldaemon.client import Batch, BatchItem, Client
from aldaemon.config.project import Project
from aldaemon.config.sections import Columns
from aldaemon.config.settings import Recipe
from aldaemon.errors import AldaemonError, BadRecord
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import guess_task, read_corpus
from aldaemon.learning.tasks import task_for
from aldaemon.records import Annotation, Item, Label, Rejection
from aldaemon.reporting.status import Status, read_status


@dataclass
class Script:
    title: str
    settings: dict[str, Any]
    items: list[Item]
    answers: dict[str, Annotation]
    labels: dict[str, Label]


def digits() -> Script:
    from sklearn.datasets import load_digits

    images, numbers = load_digits(return_X_y=True)
    items = [Item(f"digit-{n}", vector=image.tolist()) for n, image in enumerate(images)]
    labels: dict[str, Label] = {
        item.id: "five or more" if number >= 5 else "under five"
        for item, number in zip(items, numbers, strict=True)
    }
    return Script(
        f"The pool has {len(items):,} handwritten digits. The task: is each one five or more?",
        {"task": "single-label", "selection": {"batch_size": 25}},
        items,
        {item_id: Annotation(item_id, label=str(label)) for item_id, label in labels.items()},
        labels,
    )


def from_corpus(path: Path) -> Script:
    name = guess_task(path, Columns())
    task = task_for(Recipe(task=name))
    script = Script("", {"task": name}, [], {}, {})
    for entry in read_corpus(path, ReadOptions(name)):
        if isinstance(entry, Rejection):
            raise AldaemonError(f"{path}, line {entry.line}: {entry.cause}")
        line, item, answer = entry
        try:
            script.labels[item.id] = task.check(answer, item)
        except BadRecord as error:
            raise AldaemonError(f"{path}, line {line}: {error}") from None
        script.items.append(msgspec.structs.replace(item, extra={}))
        script.answers[item.id] = msgspec.structs.replace(answer, id=item.id)
    script.title = f"The pool has {len(script.items):,} items from {path}. The task is {name}."
    return script


def annotate(project: Project, script: Script) -> Iterator[Status]:
    """Answer every batch, yielding the project's status as it goes, until the stop."""
    seq = 0
    unanswered: list[BatchItem] = []
    with Client.for_project(project.root) as client:
        while True:
            with suppress(RedisError):  # the daemon's Redis takes a moment to start
                for event in islice(client.events(after=seq, timeout=0.2), 1):
                    seq = event.seq
                    unanswered += event.items if isinstance(event, Batch) else []
            status = read_status(project)
            yield status
            if status.stop:
                return
            if (daemon := status.daemon) is None:
                continue
            for part, cause in daemon.problems.items():
                raise AldaemonError(f"{part}: {cause}")
            # People take minutes over a batch. A script would finish before the pool is embedded.
            if unanswered and daemon.activity != "starting" and daemon.featurised is None:
                client.send(script.answers[item.id] for item in unanswered)
                unanswered = []
