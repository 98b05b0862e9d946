"""Finds answers that the daemon does not read: those in `batches/`, and those in the pool.

`status` uses this module, so whatever is slow to import is imported only when it is needed.
"""

import filecmp
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from aldaemon.config.limits import MAX_ANNOTATION_FILE_BYTES
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError, BadRecord
from aldaemon.events import Batch
from aldaemon.ledger import Ledger
from aldaemon.records import Annotation

if TYPE_CHECKING:
    from aldaemon.config.settings import Settings

_BATCH_FILE = re.compile(r"batch-(\d+)\.(jsonl|csv|xlsx)")
# Reading every file would take minutes in an old project.
_NEWEST_READ = 4
_MOST_READ = 20
_WRITING_SECONDS = 5  # allowed between writing a batch's JSONL file and its spreadsheets
_MOST_NAMED = 5


def unread_answer_notes(project: Project, ledger: Ledger) -> Iterator[str]:
    """Tell the user where such answers are, and how to make them count."""
    if names := _files_with_unread_answers(project, ledger):
        listed = ", ".join(f"batches/{name}" for name in names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            listed += f" and {len(names) - _MOST_NAMED} more files"
        holds, it = ("holds", "it") if len(names) == 1 else ("hold", "them")
        yield f"{listed} {holds} answers, but that folder is not read. Move {it} to labelled/."
    if held := ledger.pool_answers.uncounted():
        from aldaemon.formats.pool_answers import uncounted_answers

        yield uncounted_answers(held.items, held.field, project.root, project.root / held.pool)


def _files_with_unread_answers(project: Project, ledger: Ledger) -> list[str]:
    """The names of the files in `batches/` that hold an answer which the ledger lacks."""
    candidates = _candidates(project.batches, ledger.outstanding.rounds())
    as_sent = _as_sent(ledger, {_round_of(name) for name in candidates if name.endswith(".jsonl")})
    found = []
    for name in candidates:
        path, copy = project.batches / name, project.labelled / name
        with suppress(OSError, AldaemonError):  # `doctor` and the daemon report these
            data = path.read_bytes()
            was_copied = copy.is_file() and filecmp.cmp(path, copy)
            is_untouched = data == as_sent.get(_round_of(name))
            missing = _missing_from_ledger(project, ledger, path, data)
            if not (was_copied or is_untouched) and any(missing):
                found.append(os.fsencode(name).decode(errors="replace"))
    return sorted(found)


def _round_of(name: str) -> int:
    named = _BATCH_FILE.fullmatch(name)
    return int(named[1]) if named else 0


def _as_sent(ledger: Ledger, rounds: set[int]) -> dict[int, bytes]:
    """The JSONL files of these batches as they were written, as far as events are kept."""
    files = {}
    for body in ledger.statistics.latest_batch_events() if rounds else ():
        batch = msgspec.json.decode(body, type=Batch[msgspec.Raw])
        if batch.round in rounds:
            files[batch.round] = msgspec.json.Encoder().encode_lines(batch.items)
        if batch.round <= min(rounds):
            break
    return files


def _candidates(folder: Path, open_rounds: set[int]) -> list[str]:
    """The newest files, the files of open batches, and files saved after their batch was sent."""
    times = _times(folder)
    newest_first = sorted(times, key=times.__getitem__, reverse=True)
    # A batch was written before every later one, whatever has happened to its own file since.
    written_by, earliest = {}, float("inf")
    for number, name in sorted(((_round_of(name), name) for name in times), reverse=True):
        written_by[number] = earliest = min(earliest, times[name]) if number else -float("inf")
    awaited = (name for name in newest_first if _round_of(name) in open_rounds)
    saved_later = (
        name
        for name in newest_first
        if times[name] > written_by[_round_of(name)] + _WRITING_SECONDS
    )
    chosen = chain(
        newest_first[:_NEWEST_READ], islice(awaited, _MOST_READ), islice(saved_later, _MOST_READ)
    )
    return list(dict.fromkeys(chosen))


def _times(folder: Path) -> dict[str, float]:
    times = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name != "stop.json" and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    if status.st_size <= MAX_ANNOTATION_FILE_BYTES:
                        times[entry.name] = status.st_mtime
    return times


def _missing_from_ledger(
    project: Project, ledger: Ledger, path: Path, data: bytes
) -> Iterator[bool]:
    """For each answer in the file, whether the ledger lacks it."""
    from aldaemon.formats.annotation_files import is_annotation_file
    from aldaemon.formats.options import ReadOptions
    from aldaemon.service.pinning import load_pinned
    from aldaemon.tools.reading import read_annotation_file

    if not is_annotation_file(path):
        return
    settings = load_pinned(project.config, ledger)
    options = ReadOptions.of(settings, known=ledger.items)
    for entry in read_annotation_file(path, data, options, settled=True):
        if isinstance(entry, tuple):
            yield not _is_stored(ledger, settings, entry[1])


def _is_stored(ledger: Ledger, settings: "Settings", annotation: Annotation) -> bool:
    """Whether anyone has given this answer, even if it was corrected later."""
    from aldaemon.learning.tasks import task_for

    named = ledger.items.with_id(annotation.id or "")
    for item in [named] if named else ledger.items.with_content(annotation):
        with suppress(BadRecord):
            said = "skip" if annotation.skip else "retract"
            if not (annotation.skip or annotation.retract):
                said = msgspec.json.encode(task_for(settings).check(annotation, item)).decode()
            if said.casefold() in map(str.casefold, ledger.statistics.answers_given(item.id)):
                return True
    return False
