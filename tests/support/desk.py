"""The daemon's intake on a real ledger and real files, turned by hand, with no other process."""

import json
from contextlib import ExitStack

from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.service.context import Context
from aldaemon.service.intake.folder_inbox import FolderInbox
from aldaemon.service.intake.storing import Intake
from aldaemon.service.intake.stream_intake import StreamIntake
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.problems import Problems
from aldaemon.service.startup import project_settings, record_settings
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
        settings = project_settings(self.project, self.ledger)
        self.context = Context(self.project, settings, self.ledger, None, Problems(), int, int)
        record_settings(self.context)
        self.intake = Intake(self.context)
        self.pool = PoolWatcher(self.intake, on_growth=int)
        while self.pool.has_backlog:
            self.pool.step()
        self.stream, self.folder = StreamIntake(self.intake), FolderInbox(self.intake)
        self._closing.callback(self.folder.close)
        with self.ledger.transaction():
            self.stream.retry_rejected()
            self.folder.retry_rejected()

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
