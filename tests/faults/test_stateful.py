"""The ledger, intake and rounds against a plain model, in any order of events."""

import json
import shutil
import sqlite3
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from aldaemon.service.commands import requests
from tests.faults import stops
from tests.faults.model import Model
from tests.faults.pretend_workers import PretendWorkers
from tests.support.desk import Desk, set_state
from tests.support.service import write_jsonl

POOL = [
    {"id": "same-text", "text": "text 0"},
    *({"id": f"i{n}", "text": f"text {n}"} for n in range(250)),
]
HELD = [{"text": f"held {n}"} for n in range(200)]  # the fewest that a rule will judge
LATER = [{"id": f"later{n}", "text": f"later {n}"} for n in range(3)]

ids = st.sampled_from([item["id"] for item in POOL[:5] + LATER[:2]])
annotators = st.sampled_from(["", "ann", "bo"])
words = st.sampled_from(["a", "b", "a", "b", "c", "skip", "retract"])
routes = st.sampled_from(["stream", "appended", "new file"])
confidence_changes = st.sampled_from([-1, -1, 1])
# The first passes the guard, the second also stops as `settled`, and the third does neither.
kappas = st.sampled_from([0.95, 1.0, 0.5])
# Pool size, batch size and budget. Only the large projects have labels enough for the rule to stop.
shapes = st.sampled_from(
    [
        *((len(POOL), 25, budget) for budget in (None, None, 160)),
        *((size, 3, budget) for size in (16, 6) for budget in (None, 4, 10)),
    ]
)


def record(item, annotator, word):
    answer = {word: True} if word in ("skip", "retract") else {"label": word}
    return {"id": item, "annotator": annotator, **answer}


def dated(record):
    """Without a time, a file of answers that were given before may pass for a copy."""
    return {**record, "at": datetime.now(UTC).isoformat()}


stops_seen = Counter()  # by reason, over all examples


class Project(RuleBasedStateMachine):
    desk = None

    @initialize(shape=shapes)
    def start(self, shape):
        size, self.batch, budget = shape
        self.folder = Path(tempfile.mkdtemp())
        write_jsonl(self.folder / "held.jsonl", HELD)
        self.desk = Desk(
            self.folder,
            POOL[:size],
            confidence_set="held.jsonl",
            selection={"batch_size": self.batch},
            stopping={"budget": budget},
        )
        self.model = Model(POOL[:size], self.batch, budget)
        self.entries, self.sheet, self.stop_events = [], {}, []
        self.logged = set()  # the answers that have come in files other than the sheet
        self.seq = self.files = self.points = 0
        self.counted, self.confidence = set(), 100.0
        self.ever_labelled, self.planned_with = set(), set()
        self._attach()
        self._turn()
        self.finish_round(0)

    def teardown(self):
        if self.desk:
            self.desk.close()
            shutil.rmtree(self.folder)

    @rule(said=st.lists(st.tuples(ids, annotators, words), min_size=1, max_size=4), route=routes)
    def answer_unasked(self, said, route):
        self._say(said, route)

    @precondition(lambda self: self.model.outstanding)
    @rule(data=st.data(), route=routes)
    def answer_some(self, data, route):
        offers = self.desk.ledger.outstanding.offers()[: data.draw(st.integers(1, self.batch))]
        self._say([(offer.item.id, "", data.draw(words)) for offer in offers], route)

    @precondition(lambda self: self.model.outstanding)
    @rule(first=words, second=st.sampled_from(["retract", "skip", "a"]), route=routes)
    def answer_one_item_together(self, first, second, route):
        item = self.desk.ledger.outstanding.offers()[0].item.id
        self._say([(item, "ann", first), (item, "bo", second)], route)

    @rule(changes=st.lists(confidence_changes, min_size=1, max_size=3), kappa=kappas, route=routes)
    def work_through_batches(self, changes, kappa, route):
        for change in changes:
            offers = enumerate(self.desk.ledger.outstanding.offers())
            self._say([(offer.item.id, "", "ab"[number % 2]) for number, offer in offers], route)
            self._turn()
            self.finish_round(change, kappa)

    @precondition(lambda self: self.batch == 25 and not self.model.stop)
    @rule(change=confidence_changes, kappa=kappas, route=routes)
    def work_long_enough_for_a_stop(self, change, kappa, route):
        self.work_through_batches([change] * 6, kappa, route)

    @rule(item=st.sampled_from(["i0", "i1"]), word=words)
    def edit_a_sheet(self, item, word):
        if self.sheet.get(item, [None])[0] != word:
            self.model.hear(item, "", word)
            row = record(item, "", word)
            self.sheet[item] = word, dated(row) if (item, "", word) in self.logged else row
        self.desk.write("sheet.jsonl", [row for _, row in self.sheet.values()])
        self._note_answers({item})

    @precondition(lambda self: self.entries)
    @rule(data=st.data())
    def read_an_entry_again(self, data):
        self.desk.stream.store([data.draw(st.sampled_from(self.entries))])

    @rule(rename=st.booleans())
    def rewrite_or_rotate_the_log(self, rename):
        if (path := self.desk.labelled / f"log-{self.files}.jsonl").exists():
            if rename:
                self.files += 1
                path.rename(path.with_name(f"old-{self.files}.jsonl"))
                self.desk.look()
            else:
                content = path.read_text()
                self.desk.write(path.name, content[: len(content) // 2])
                self.desk.write(path.name, content)

    @rule(long_pause=st.booleans())
    def turn(self, long_pause):
        self._turn(silence=100 if long_pause else 1)

    @rule(change=confidence_changes, kappa=kappas, full_disk=st.booleans())
    def finish_round(self, change, kappa=0.95, full_disk=False):
        self.confidence += change
        self.workers.finish_round(self.confidence, kappa)
        if full_disk:
            with self._full_disk():
                self.rounds.collect()
        self.rounds.collect()
        self._follow_events()

    @rule(mid_round=st.booleans())
    def let_a_day_pass(self, mid_round):
        if mid_round:  # and with nothing left but what is outstanding
            rest = [
                item
                for item, text in self.model.text_of.items()
                if text not in self.model.outstanding
            ]
            self._say([(item, "", "ab"[number % 2]) for number, item in enumerate(rest)], "stream")
            set_state(self.desk.ledger, round_wanted=True)
            self._turn()
        self.desk.ledger._db.execute("UPDATE outstanding SET sent = sent - 86400")
        self._turn()
        self.finish_round(0)

    @precondition(lambda self: "later0" not in self.model.text_of)
    @rule(routes=st.lists(routes, max_size=3))
    def add(self, routes):
        for route, word in zip(routes, "abc", strict=False):  # answers that come too soon
            self._say([("later2", "", word)], route)
        requests.leave_items(self.desk.project, write_jsonl(self.folder / "more.jsonl", LATER))
        self.desk.commands().step()
        while self.desk.pool.has_backlog:
            self.desk.pool.step()
        with self.desk.ledger.transaction():
            self.desk.stream.retry_rejected()
            self.desk.folder.retry_rejected()
        self.desk.look()
        self.model.add(LATER)
        self._note_answers(set())

    @rule()
    def resume(self):
        requests.leave(self.desk.project, requests.Resume())
        self.desk.commands().step()
        self.model.curve = []
        self._follow_events()
        assert not self.model.stop

    @rule()
    def restart(self):
        self.desk.restart()
        self._attach()

    @rule()
    def settle(self):
        """Left alone, a project comes to rest, and then waits for answers or has stopped."""
        for _ in range(4):
            self._turn()
            self.finish_round(0)
        self._turn()
        assert self.rounds.running is None, "rounds keep starting"
        assert self.model.stop or self.model.outstanding, "it has neither stopped nor sent a batch"

    @invariant()
    def the_ledger_agrees(self):
        self._follow_events()
        assert self.desk.labels() == self.model.labels()
        assert self._outstanding() == self.model.outstanding
        assert not self.model.outstanding & self.model.answered()
        if self.model.stop:
            stops.check_the_status(self.desk.files, self.model.stop)
        else:
            assert self.desk.files.status()["stop"] is None

    def _attach(self):
        self.desk.ledger._db.execute("PRAGMA synchronous = OFF")
        self.workers = PretendWorkers(self.desk)
        self.rounds = self.desk.scheduler(self.workers)

    @contextmanager
    def _full_disk(self):
        def refuse_commits(action, first, *_):
            refused = action == sqlite3.SQLITE_TRANSACTION and first == "COMMIT"
            return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK

        self.desk.ledger._db.connection.set_authorizer(refuse_commits)
        with suppress(sqlite3.DatabaseError):
            yield
        self.desk.ledger._db.connection.set_authorizer(None)

    def _say(self, said, route):
        """The first try meets a full disk."""
        records = [record(*one) for one in said]
        if route != "stream" and any(one in self.model.heard for one in said):
            records = list(map(dated, records))
        if route == "stream":
            self.entries.append((b"%d-0" % len(self.entries), json.dumps(records).encode()))
        else:
            self.logged.update(said)
        self.files += route == "new file"
        with self._full_disk():
            if route == "stream":
                self.desk.stream.store(self.entries[-1:])
            else:
                self.desk.write(f"log-{self.files}.jsonl", records, "a")
        self.desk.stream.store(self.entries[-1:]) if route == "stream" else self.desk.look()
        for one in said:
            self.model.hear(*one)
        self._note_answers({item for item, *_ in said})

    def _note_answers(self, items):
        model = self.model
        self.ever_labelled |= model.labels().keys()
        # An answer that is taken back at once may close its item or leave it outstanding.
        either_way = {model.text_of.get(item) for item in items} - self._outstanding()
        model.outstanding -= model.answered() | either_way
        self._follow_events()

    def _outstanding(self):
        return {offer.item.text for offer in self.desk.ledger.outstanding.offers()}

    def _turn(self, silence=1):
        ledger, was_running = self.desk.ledger, self.rounds.running
        sql = "SELECT row FROM outstanding WHERE sent < unixepoch() - 80000"
        expired = ledger.items.at_rows([row for (row,) in ledger._db.execute(sql)])
        self.desk.intake.last_arrival -= silence
        self.rounds.collect()
        for _ in range(3):  # the space, the features, the round
            self.rounds.advance(self.desk.intake.last_arrival, importing=False, backlog=False)
        if not ledger._db.value(sql.replace("row", "count(*)", 1)):
            self.model.outstanding -= {stored.item.text for stored in expired}
        if self.rounds.running is not was_running:
            self.planned_with = set(self.ever_labelled)
        self._follow_events()

    def _follow_events(self):
        points = self.desk.ledger.progress.points()
        for point in points[self.points :]:
            assert 2 * len(self.planned_with - self.counted) >= self.batch, "a round counted twice"
            self.counted = self.planned_with
            self.model.curve.append(point.confidence)
        has_new_point, self.points = len(points) > self.points, len(points)
        for event in self.desk.ledger.events.after(self.seq, limit=-1):
            assert event.seq == self.seq + 1
            self.seq, fields = event.seq, event.record("test")
            if event.type == "batch":
                self.model.see_batch([item["text"] for item in fields["items"]])
            elif event.type == "stop":
                self.model.see_stop(fields)
                self.stop_events.append(fields)
                stops_seen[fields["reason"]] += 1
            elif event.type == "resumed":
                self.model.stop = None
        if has_new_point:
            stops.check_against_the_curve(self.desk.project, self.stop_events)


@pytest.fixture(autouse=True)
def read_files_only_when_told(monkeypatch):
    intake = "aldaemon.service.intake"
    monkeypatch.setattr(f"{intake}.folder_inbox.SETTLE_SECONDS", 1000)
    monkeypatch.setattr(f"{intake}.folder_watch.FolderWatch._keep_watching", lambda _: None)


@pytest.mark.parametrize("examples", [40, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.timeout(3600)
def test_the_ledger_and_rounds_follow_the_model(examples):
    stops_seen.clear()
    run_state_machine_as_test(
        Project,
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(f"\nStops: {dict(stops_seen)}")
    assert stops_seen, "no example came to a stop"
    if examples > 40:
        assert set(stops_seen) == {*stops.BY_THE_RULE, "budget", "pool_exhausted"}


@pytest.mark.parametrize(
    ("change", "kappa", "reason", "labelled"),
    [
        (-1, 0.95, "confidence_fell", 100),
        (1, 1.0, "settled", 150),
        (-1, 0.5, "pool_exhausted", 250),  # the guard never lets the falls count
    ],
)
def test_the_default_stop_outlasts_a_restart_until_it_is_lifted(change, kappa, reason, labelled):
    """Random steps need not meet every kind of stop, so these are scripted."""
    project = Project()
    try:
        project.start((len(POOL), 25, None))
        project.work_through_batches([change] * 11, kappa, "stream")
        stop = project.model.stop
        assert (stop["reason"], stop["labelled"]) == (reason, labelled)

        project.restart()
        project.settle()
        project.the_ledger_agrees()
        assert project.stop_events == [stop] == [project.model.stop]

        project.add([])
        project.settle()
        project.the_ledger_agrees()
        assert project.model.outstanding and not project.model.stop
    finally:
        project.teardown()
