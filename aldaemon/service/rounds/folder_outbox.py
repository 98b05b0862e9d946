"""Delivering committed events, in order, to `batches/`."""

import re
import time
from pathlib import Path

import msgspec

from aldaemon.config.settings import Settings
from aldaemon.formats.batches import render_batch
from aldaemon.formats.options import ReadOptions
from aldaemon.ledger import Ledger
from aldaemon.system.disk import write_file


class FolderOutbox:
    def __init__(self, folder: Path, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._events = settings, ledger, ledger.events
        self._folder, self._options = folder, ReadOptions.of(settings)
        self._written = 0
        self._has_tidied = False

    def step(self) -> None:
        """Write the files that programs wait for. `finish` does the rest, off the critical path."""
        if not self._has_tidied:
            self._set_aside_foreign_files()
            self._has_tidied = True
        start = max(self._written, self._events.delivered("files"))
        for event in self._events.after(start, limit=-1):
            self._folder.mkdir(exist_ok=True)
            record = event.record(self._settings.name)
            if event.type == "batch":
                lines = msgspec.json.Encoder().encode_lines(record["items"])
                write_file(self._folder / f"{_batch_name(record['round'])}.jsonl", lines)
            elif event.type == "stop":
                write_file(
                    self._folder / "stop.json", msgspec.json.format(msgspec.json.encode(record))
                )
            elif event.type == "resumed":
                (self._folder / "stop.json").unlink(missing_ok=True)
            self._written = event.seq

    def finish(self) -> None:
        if self._written <= (delivered := self._events.delivered("files")):
            return
        for kind in self._settings.files.batch_formats:
            for event in self._events.after(delivered, limit=-1):
                if event.type == "batch" and event.seq <= self._written:
                    number = event.record("")["round"]
                    offers = self._ledger.outstanding.offers(number)
                    if offers := [offer for offer in offers if offer.round == number]:
                        sheet = render_batch(offers, kind, self._options)
                        write_file(self._folder / f"{_batch_name(number)}.{kind}", sheet)
        with self._ledger.transaction():
            self._events.mark_delivered("files", self._written)

    def _set_aside_foreign_files(self) -> None:
        """Files from before `state/` was removed or restored would mislead their readers."""
        state = self._ledger.progress.state()
        if not state.stop:
            (self._folder / "stop.json").unlink(missing_ok=True)
        earlier = self._folder / "earlier" / time.strftime("%Y%m%d-%H%M%S")
        for path in list(self._folder.glob("batch-*")):
            if (named := re.match(r"batch-(\d+)\.", path.name)) and int(named[1]) > state.round:
                earlier.mkdir(parents=True, exist_ok=True)
                path.rename(earlier / path.name)


def _batch_name(number: int) -> str:
    return f"batch-{number:06d}"
