"""Drives a link as the daemon does, and keeps the latest snapshot of each item."""

import pytest

from aldaemon.config import Settings, validated
from aldaemon.connectors.link import Link
from aldaemon.records import Item, Offer, Span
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
        self.link = None

    def start(self):
        self.snapshots = {}
        self.link = Link(self.settings, self.root, wake=lambda: None)
        self.link.start()
        return self

    def close(self):
        if self.link:
            self.link.close()

    def restart(self):
        self.close()
        self.start().settle()

    def settle(self):
        """Wait for a whole cycle that began after this call, and ended well."""
        for _ in range(3):
            before = self.link.health.last_contact
            self._wait(lambda before=before: self.link.health.last_contact != before)
        assert self.link.health.problem is None

    def want(self, offers, notice=None):
        self.link.want(offers, notice)
        self.settle()

    def snapshot(self, item):
        self.snapshots |= {snapshot.id: snapshot for snapshot in self.link.news()}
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
            raise AssertionError(f"{error}\n{self.link.health}\n{self.snapshots}") from None


@pytest.fixture
def attach(tmp_path):
    """Starts a link to a desk's project."""
    drivers = []

    def attach(desk, **connector):
        drivers.append(Driver(desk, tmp_path, **connector))
        return drivers[-1].start()

    yield attach
    for driver in drivers:
        driver.close()
