"""The daemon's intake on a real ledger and real files, turned by hand, with no other process."""

import json
from contextlib import ExitStack

from msgspec import structs

from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.service.commands.handler import CommandHandler
from aldaemon.service.intake.folder_inbox import FolderInbox
from aldaemon.service.intake.storing import Intake
from aldaemon.service.intake.stream_inbox import StreamIntake
from aldaemon.service.pool.holdout import fill_holdouts
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.problems import Problems
from aldaemon.service.rounds.commit import publish_batch
from aldaemon.service.rounds.housekeeping import Housekeeping
from aldaemon.service.rounds.outbox import FolderOutbox, StreamOutbox
from aldaemon.service.rounds.scheduler import Scheduler
from aldaemon.service.settings import project_settings, record_settings
from aldaemon.transport.keys import Keys
from tests.support.service import Service


class Desk:
    def __init__(self, folder, items, **settings):
        self.files = Service(folder, items, **settings)
        self.project, self.labelled = self.files.project, self.files.labelled
        self.project.make_folders()
        self._entries = 0
        self.open()

    @classmethod
    def at(cls, folder):
        """On a project that `init` has written."""
        desk = cls.__new__(cls)
        desk.project, desk._entries = Project(folder), 0
        desk.labelled = desk.project.labelled
        desk.open()
        return desk

    def open(self):
        self._closing = ExitStack()
        self.ledger = self._closing.enter_context(Ledger(self.project.ledger, writable=True))
        project, ledger = self.project, self.ledger
        self.settings = settings = project_settings(project, ledger)
        self.store = Store(project.artifacts)
        self.keys, self.problems = Keys(settings.name), Problems()
        record_settings(settings, None, ledger)
        self.intake = intake = Intake(settings, ledger, int)
        self.pool = PoolWatcher(project.root, settings, ledger, intake.rejections, int)
        while self.pool.has_backlog:
            self.pool.step()
        self.stream, self.folder = StreamIntake(intake), FolderInbox(project, intake, int)
        self._closing.callback(self.folder.close)
        with self.ledger.transaction():
            self.stream.retry_rejected()
            self.folder.retry_rejected()

    def commands(self):
        return CommandHandler(self.project, self.settings, self.ledger, self.pool)

    def hold_out(self):
        fill_holdouts(self.settings, self.ledger)

    def scheduler(self, dispatcher):
        return Scheduler(self.project, self.settings, None, self.ledger, dispatcher, int)

    def stream_outbox(self, redis):
        return StreamOutbox(self.project, self.settings, self.ledger, redis, int)

    def folder_outbox(self):
        return FolderOutbox(self.project.batches, self.settings, self.ledger)

    def housekeeping(self):
        return Housekeeping(self.project, self.ledger, self.store)

    def publish(self, number, batch):
        publish_batch(self.settings, self.ledger, number, batch)

    def close(self):
        self._closing.close()

    def restart(self):
        self.close()
        self.open()
        self.look()

    def look(self):
        self.folder.scan_soon()
        self.folder.step()
        while self.folder.has_backlog:
            self.folder.step()

    def write(self, name, content, mode="w"):
        """`content` is text, or records for a JSONL file."""
        if not isinstance(content, str):
            content = "".join(json.dumps(record) + "\n" for record in content)
        with (self.labelled / name).open(mode, encoding="utf-8", newline="") as file:
            file.write(content)
        self.look()

    def send(self, *annotations):
        self._entries += 1
        entry = (f"{self._entries}-0".encode(), json.dumps(annotations).encode())
        self.stream.store([entry])
        return entry

    def labels(self):
        return {item.id: label for item, label in self.ledger.labels.resolved(for_export=True)}

    def rejected(self):
        return [refused[:3] for refused in self.ledger.rejections.newest()][::-1]


def set_state(ledger, **fields):
    """Put a project in a state that would take many rounds to reach."""
    with ledger.transaction():
        ledger.progress.save_state(structs.replace(ledger.progress.state(), **fields))
