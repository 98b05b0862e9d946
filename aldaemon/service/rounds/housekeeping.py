"""Keeping the last and the peak model where users find them, and the artifact folder small."""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from aldaemon.artifacts.manifests import model_of
from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.errors import DamagedArtifact
from aldaemon.ledger import Ledger
from aldaemon.service.rounds.scheduler import Scheduler
from aldaemon.system.disk import replacing, writing

_SWEEP_SECONDS = 5.0


class Housekeeping:
    def __init__(self, project: Project, ledger: Ledger, store: Store) -> None:
        self._project, self._ledger, self._store = project, ledger, store
        self._linked: dict[str, tuple[str, bool]] = {}
        self._swept: object = None
        self._swept_at = 0.0
        for folder in (project.state, project.models, project.batches):
            for draft in folder.glob(".*.tmp"):  # left by a daemon that was killed
                with suppress(OSError):
                    draft.unlink()

    def link_models(self) -> None:
        state = self._ledger.progress.state()
        for which in ("last", "peak"):
            name, final = state.models.get(which), state.stop is not None
            if name and self._linked.get(which) != (name, final) and name in self._store:
                (self._copy if final else self._link)(name, self._project.model(which))
                self._linked[which] = (name, final)
        if state.delivered and "last" not in state.models:  # it learnt from labels that are gone
            self._project.model("last").unlink(missing_ok=True)

    def _link(self, name: str, model: Path) -> None:
        artifact = self._store.path(name)
        with replacing(model) as draft:
            try:
                os.link(artifact, draft)
            except OSError:  # the artifacts are on a shared mount
                shutil.copyfile(artifact, draft)

    def _copy(self, name: str, model: Path) -> None:
        """A final model is copied and synced, because no later round will replace a damaged one."""
        store = self._store
        with suppress(DamagedArtifact):
            store.read(name)
            with store.path(name).open("rb") as artifact, writing(model) as file:
                shutil.copyfileobj(artifact, file)

    def sweep(self, scheduler: Scheduler) -> None:
        state, features = self._ledger.progress.state(), scheduler.features
        running = [scheduler.running.order_name] if scheduler.running else []
        running += [scheduler.refits.running.name] if scheduler.refits.running else []
        running += [scheduler.tuning.running.name] if scheduler.tuning.running else []
        stage = (state.round, features.name, features.may_reuse_embeddings_from())
        # A round that keeps failing leaves files too.
        if stage == self._swept and time.monotonic() - self._swept_at < _SWEEP_SECONDS:
            return
        self._project.make_folders()
        needed = features.names() | set(state.models.values())
        needed |= {model_of(state.tuning.name)} if state.tuning else set()

        def is_needed(name: str) -> bool:
            if embedded := re.match(r"embedded-(\d+)-", name):
                return int(embedded[1]) >= stage[2]
            if name.startswith("sampled-"):
                return not features.is_ready
            return name in needed or name.startswith(tuple(running))

        self._store.sweep(is_needed)
        self._swept, self._swept_at = stage, time.monotonic()
