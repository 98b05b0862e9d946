"""Keeping the last and the peak model where users find them, and the artifact folder small."""

import os
import re
import shutil
import time
from contextlib import suppress

from aldaemon.disk import replacing, sync
from aldaemon.service.context import Context
from aldaemon.service.rounds import Rounds

_SWEEP_SECONDS = 5.0


class Housekeeping:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._linked: dict[str, str] = {}
        self._swept: object = None
        self._swept_at = 0.0
        project = context.project
        for folder in (project.state, project.models, project.batches):
            for draft in folder.glob(".*.tmp"):  # left by a daemon that was killed
                with suppress(OSError):
                    draft.unlink()

    def link_models(self) -> None:
        context = self._context
        loop = context.ledger.history.loop()
        for which in ("last", "peak"):
            name = loop.models.get(which)
            if name is None or name == self._linked.get(which) or name not in context.store:
                continue
            with replacing(context.project.model(which)) as draft:
                try:
                    os.link(context.store.path(name), draft)
                except OSError:  # the artifacts are on a shared mount
                    shutil.copyfile(context.store.path(name), draft)
            self._linked[which] = name
        if loop.stop and self._linked.get("synced") != loop.models.get("last"):
            # No later round will replace these, so they must outlive a power cut.
            for path in (*context.project.models.iterdir(), context.project.models):
                sync(path)
            self._linked["synced"] = loop.models.get("last", "")

    def sweep(self, rounds: Rounds) -> None:
        loop, features = self._context.ledger.history.loop(), rounds.features
        running = rounds.running[0].order_name if rounds.running else None
        state = (loop.round, features.name, features.may_reuse_embeddings_from())
        # A round that keeps failing leaves files too.
        if state == self._swept and time.monotonic() - self._swept_at < _SWEEP_SECONDS:
            return
        self._context.project.make_folders()
        needed = features.names() | set(loop.models.values())

        def is_needed(name: str) -> bool:
            if embedded := re.match(r"embedded-(\d+)-", name):
                return int(embedded[1]) >= state[2]
            return name in needed or (running is not None and name.startswith(running))

        self._context.store.sweep(is_needed)
        self._swept, self._swept_at = state, time.monotonic()
