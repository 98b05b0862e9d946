"""Drives a ToolSync as the daemon does, and keeps the latest snapshot of each item."""

import pytest

from aldaemon.config.loading import validated
from aldaemon.config.settings import Settings
from aldaemon.records import Item, Offer, Span
from aldaemon.service.intake.tool_inbox import ToolInbox
from aldaemon.tools.sync import ToolSync
from tests.support.desk import Desk
from tests.support.waiting import wait_for


def offer(name, suggestion=None, text=None, **more):
    if isinstance(suggestion, list):
        suggestion = tuple(Span(*part) if isinstance(part, tuple) else part for part in suggestion)
    confidence = None if suggestion is None else 0.4
    item = Item(name, text or f"Text of {name}.")
    return Offer(item, more.pop("round", 1), suggestion, confidence, **more)


def plain(annotation):
    if annotation.skip:
        return "skip"
    if annotation.spans is not None:
        return [(span.start, span.end, span.label) for span in annotation.spans]
    return annotation.label or annotation.labels


class Driver:
    def __init__(self, desk, root, token=None, **connector):
        (root / "token").write_text(f"{token or desk.token}\n")
        connector = {**desk.connector(), "token_file": "token", "poll_seconds": 0.03, **connector}
        values = {"name": "t", "task": desk.task, "pool": "pool.jsonl", "connector": connector}
        self.settings, self.root = validated(Settings, values, "test"), root
        self.sync = None

    def start(self):
        self.snapshots = {}
        self.sync = ToolSync(self.settings, self.root, wake=lambda: None)
        self.sync.start()
        return self

    def close(self):
        if self.sync:
            self.sync.close()

    def restart(self):
        self.close()
        self.start().settle()

    def settle(self):
        """Wait for a whole cycle that began after this call, and ended well."""
        for _ in range(3):
            before = self.sync.health.last_contact
            self._wait(lambda before=before: self.sync.health.last_contact != before)
        assert self.sync.health.problem is None

    def want(self, offers, notice=None):
        self.sync.want(offers, notice)
        self.settle()

    def snapshot(self, item):
        self.snapshots |= {snapshot.id: snapshot for snapshot in self.sync.news()}
        return self.snapshots.get(item)

    def answers(self, item):
        """None until the item has been reported."""
        found = self.snapshot(item)
        return found and sorted((plain(each) for each in found.annotations), key=str)

    def expect(self, item, *answers):
        wanted = sorted(answers, key=str)
        self._wait(lambda: self.answers(item) == wanted)

    def _wait(self, condition):
        try:
            wait_for(condition)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.sync.health}\n{self.snapshots}") from None


@pytest.fixture
def attach(tmp_path):
    """Starts a ToolSync for a desk's project."""
    drivers = []

    def attach(desk, **connector):
        drivers.append(Driver(desk, tmp_path, **connector))
        return drivers[-1].start()

    yield attach
    for driver in drivers:
        driver.close()


class Connected:
    """A project whose ledger takes a tool's answers, turned by hand. Nothing is trained."""

    def __init__(self, folder, desk, items, **settings):
        self.intake = Desk(folder, items, task=desk.task, **settings)
        self.labels, self.rejected = self.intake.labels, self.intake.rejected
        self.inbox = None
        self.connect(desk)

    def connect(self, desk, **connector):
        """Restart, with this desk's project in the settings."""
        self.close()
        (self.intake.project.root / "token").write_text(connector.pop("token", desk.token))
        usual = {"token_file": "token", "poll_seconds": 0.03}
        self.intake.files.configure(connector=desk.connector() | usual | connector)
        self.intake.open()
        desk = self.intake
        sync = ToolSync(desk.settings, desk.project.root, int)
        self.inbox = ToolInbox(sync, desk.intake, desk.problems)

    def close(self):
        if self.inbox:
            self.inbox.close()
        self.inbox = None
        self.intake.close()

    def send(self, *ids, notice=None, **more):
        stored = self.intake.ledger.items.by_id(ids)
        self.inbox.sync.want([Offer(stored[each].item, 1, **more) for each in ids], notice)
        self.settle()

    def until(self, condition):
        try:
            return wait_for(lambda: self.inbox.step() or condition())
        except AssertionError as error:
            state = self.inbox.sync.health, self.labels(), self.rejected()
            raise AssertionError(f"{error}\n{state}") from None

    def settle(self):
        """Wait for a whole cycle that began after this call, and store its news."""
        for _ in range(3):
            before = self.inbox.sync.health.last_contact
            self.until(lambda before=before: self.inbox.sync.health.last_contact != before)
        self.inbox.step()

    def expect(self, **labels):
        self.until(lambda: self.labels() == labels)

    def problem(self):
        return self.until(lambda: self.inbox.sync.health.problem)

    def stored(self):
        """How many annotations the ledger holds."""
        return self.intake.ledger.labels.last_seq()


@pytest.fixture
def connected(tmp_path):
    """Makes a project on a desk's. By default its items are a, b and c."""
    projects = []

    def make(desk, items=None, **settings):
        items = items or [{"id": name, "text": f"Text of {name}."} for name in "abc"]
        projects.append(Connected(tmp_path / f"project-{len(projects)}", desk, items, **settings))
        return projects[-1]

    yield make
    for project in projects:
        project.close()
