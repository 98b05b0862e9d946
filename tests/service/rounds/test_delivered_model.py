"""The model that users get, and the stop, as labels are given, corrected and retracted."""

import json
import shutil
import time
from types import SimpleNamespace

import pytest

from aldaemon import AldaemonError, ModelBehindWarning, load_model
from aldaemon.learning.stopping.rule import Verdict
from aldaemon.service.rounds import commit as round_commit
from aldaemon.service.rounds import refits
from aldaemon.service.rounds import scheduler as rounds
from aldaemon.service.rounds.refits import LONGEST_LAG_SECONDS
from aldaemon_workers.cache import WorkerCache
from aldaemon_workers.jobs import JOBS
from tests.support.desk import Desk, set_state
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus

pytestmark = pytest.mark.filterwarnings("error::aldaemon.ModelBehindWarning")

TEXTS = ["crash error fault", "refund invoice fee"]
SWAPPED = {"bug": "billing", "billing": "bug"}


class Run:
    """The daemon's rounds and a worker's real jobs, turned by hand, on a clock that is moved."""

    failure_count = 0

    def __init__(self, desk, truth, clock):
        self.desk, self.truth, self.clock = desk, truth, clock
        self.folder, self.done = desk.project.root, []
        self.at_stops = []  # the model, as whoever saw each stop event found it
        self.attach()

    def attach(self):
        desk = self.desk
        desk.project.make_folders()
        desk.hold_out()
        self.rounds, self.jobs = desk.scheduler(self), []
        self.housekeeping = desk.housekeeping()
        self.bench = WorkerCache(desk.project)

    def require(self, jobs):
        self.jobs = list(jobs)

    def note_made(self, target):
        pass

    def is_backing_off(self):
        return False

    def turn(self, seconds=0.0):
        self.clock.ahead += seconds
        stops = len(self.events("stop"))
        self.rounds.collect()
        self.rounds.advance(self.desk.intake.last_arrival, importing=False, backlog=False)
        self.housekeeping.link_models()
        self.housekeeping.sweep(self.rounds)
        for stop in self.events("stop")[stops:]:
            self.at_stops.append(stop["model"] and load_model(stop["model"]))

    def work(self):
        for job in self.jobs:
            if job.target not in self.desk.store:
                JOBS[job.name](self.bench, job.manifest, job.number)
                self.done.append(job.name)

    def settle(self, seconds=LONGEST_LAG_SECONDS):
        for turn in range(8):
            self.turn(0 if turn else seconds)
            self.work()
        return self

    def say(self, *annotations):
        self.desk.send(*annotations)
        self.desk.intake.last_arrival = self.clock.monotonic()

    def label(self, ids, renamed=None):
        labels = (self.truth[one] for one in ids)
        labels = map(renamed.get, labels) if renamed else labels
        self.say(*({"id": one, "label": label} for one, label in zip(ids, labels, strict=True)))

    def retract(self, ids):
        self.say(*({"id": one, "retract": True} for one in ids))

    def outstanding(self):
        return [offer.item.id for offer in self.desk.ledger.outstanding.offers()]

    def answer(self, batches=1000):
        while batches and (ids := self.outstanding()):
            self.label(ids)
            self.settle()
            batches -= 1
        return self

    def labelled(self):
        return list(self.desk.labels())

    def set_aside(self, role="confidence"):
        items = self.desk.ledger.items
        return [stored.item.id for stored in items.at_rows(items.reserved(role))]

    def events(self, *types):
        events = (event.record("test") for event in self.desk.ledger.events.after(0, limit=-1))
        return [event for event in events if not types or event["type"] in types]

    def status(self):
        return json.loads(command("status", self.folder, "--json").stdout)

    def model(self):
        return load_model(self.folder)


@pytest.fixture
def start(make_desk, monkeypatch):
    clock = SimpleNamespace(ahead=0.0, time=time.time)
    clock.monotonic = lambda: time.monotonic() + clock.ahead
    for module in (rounds, refits):
        monkeypatch.setattr(module, "time", clock)

    def started(size=200, **settings):
        items, truth = corpus(size)
        return Run(make_desk(items, **settings), truth, clock).settle()

    return started


@pytest.fixture
def stop_by_rule(monkeypatch):
    """`stop_by_rule(n)` has a rule fire at the n-th point of a segment."""

    def after(count):
        def decide(points, _):
            segment = [point for point in points if point.segment == points[-1].segment]
            fired = "confidence_fell" if len(segment) >= count else None
            return Verdict(fired, False, len(segment) - 1, segment[0].round)

        monkeypatch.setattr(round_commit, "decide", decide)

    return after


def assert_said_to_be_behind(run):
    with pytest.warns(ModelBehindWarning, match="behind the labels"):
        assert run.model().behind
    assert run.status()["model_behind"]
    assert "behind the labels" in command("status", run.folder).stdout
    predicted = command("predict", run.folder)
    assert (predicted.exit_code, predicted.stderr.count("behind the labels")) == (0, 1)


def assert_up_to_date(run):
    assert not run.model().behind
    assert not run.status()["model_behind"]
    assert not command("predict", run.folder).stderr


@pytest.mark.parametrize("reason", ["budget", "pool_exhausted", "confidence_fell"])
def test_corrections_after_a_stop_reach_the_model_and_send_nothing(start, stop_by_rule, reason):
    stop_by_rule(3)
    sizes = {"budget": 200, "pool_exhausted": 30, "confidence_fell": 1100}
    run = start(sizes[reason], stopping={"budget": 30 if reason == "budget" else None}).answer()
    events, before = run.events(), run.status()
    assert before["stop"]["reason"] == reason
    assert run.model().predict(TEXTS) == ["bug", "billing"]

    run.label(run.labelled(), SWAPPED)
    assert_said_to_be_behind(run)
    run.settle()

    assert_up_to_date(run)
    assert load_model(before["stop"]["model"]).predict(TEXTS) == ["billing", "bug"]
    after = run.status()
    assert run.events() == events
    assert all(after[key] == before[key] for key in ("round", "history", "falls", "stop"))
    assert any("have the stop decided again" in note for note in after["notes"]) == (
        reason == "confidence_fell"
    )


def test_what_changes_no_label_outside_the_audit_leaves_the_model_up_to_date(start):
    run = start(audit={"items": 20}).answer(2)
    audit = [one for one in run.set_aside("audit") if one not in run.outstanding()]
    skipped = run.outstanding()[0]

    run.label(run.labelled())
    run.say({"id": skipped, "skip": True})
    run.label(audit[:2], SWAPPED)

    assert_up_to_date(run)
    assert "refit" not in run.settle().done


def test_a_few_answers_reach_the_model_but_not_one_by_one(start):
    run = start(selection={"batch_size": 50}).answer(1)
    events = run.events()

    for item in run.outstanding()[:12]:
        run.label([item])
        for seconds in (1.1, 0):
            run.turn(seconds)
            run.work()

    assert 2 <= run.done.count("refit") <= 4
    assert run.settle().model().labelled == 62
    assert run.events() == events


def test_answers_that_never_pause_reach_the_model(start):
    run = start(selection={"batch_size": 50}).answer(1)

    for _ in range(2):
        run.clock.ahead += LONGEST_LAG_SECONDS
        assert "refit" not in run.done
        run.label(run.outstanding()[:1])
        run.turn()
        run.work()
    run.turn()

    assert run.model().labelled == 52


def test_refits_change_no_batch_and_no_stop(start):
    settings = {"size": 1100, "stopping": {"budget": 40}}
    at_once, bit_by_bit = start(**settings).answer(), start(**settings)

    while ids := bit_by_bit.outstanding():
        for part in (ids[:3], ids[3:6], ids[6:]):
            bit_by_bit.label(part)
            bit_by_bit.settle()

    assert bit_by_bit.done.count("refit") > at_once.done.count("refit") == 0
    paths = dict.fromkeys(("model", "peak_model"))
    assert [e | paths for e in bit_by_bit.events()] == [e | paths for e in at_once.events()]


def test_a_round_does_not_wait_for_a_refit(start):
    run = start().answer(1)
    run.label(run.outstanding()[:2])
    run.turn(LONGEST_LAG_SECONDS)
    assert [(job.name, job.background) for job in run.jobs] == [("refit", True)]

    run.label(run.outstanding())
    run.turn()

    assert [job.name for job in run.jobs] == ["whole_round"]
    assert run.settle().model().labelled == 20


def test_batches_come_while_the_pool_is_embedded_and_name_no_model(start, monkeypatch):
    monkeypatch.setitem(JOBS, "fit_space", lambda *_: None)  # it never gets done
    run = start(1500, features={"kind": "embeddings"})
    run.label(run.outstanding())

    run.turn()
    run.settle()

    assert "suggestion" in run.events("batch")[1]["items"][0]
    assert [job for job in run.done if job != "fit_space"] == ["sample_round"] * 2
    assert not run.status()["history"]
    with pytest.raises(AldaemonError, match="no last model"):
        run.model()


def test_confidence_labels_reach_the_model_but_not_the_curve(start):
    plain, run = start(1100).answer(3), start(1100).answer(1)
    run.say(*({"id": one, "label": "delivery"} for one in run.set_aside()[:5]))
    run.settle().answer(2)

    assert run.model().trained.classes == ("billing", "bug", "delivery")
    assert run.model().labelled == 35
    assert load_model(run.folder, "peak").trained.classes == ("billing", "bug")
    assert run.status()["history"] == plain.status()["history"]
    assert run.events() == plain.events()


def test_the_stop_names_a_model_of_every_label_outside_the_audit(start):
    run = start(1100, audit={"items": 20})

    run.label(list(run.truth))
    status = run.settle(0).settle(0).status()

    assert (status["stop"]["reason"], status["stop"]["labelled"]) == ("pool_exhausted", 1100)
    assert [model.labelled for model in run.at_stops] == [1080]
    assert [point["labelled"] for point in status["history"]] == [860]
    assert (status["stop"]["audit"]["items"], status["notes"]) == (20, [])


def test_a_stop_waits_for_labels_that_came_during_its_round(start, stop_by_rule):
    stop_by_rule(2)
    run = start(1100).answer(1)
    run.label(run.outstanding())
    run.turn()
    run.work()

    run.say({"text": "parcel courier van", "label": "delivery"})
    run.settle(0)

    (stop,), (model,) = run.events("stop"), run.at_stops
    assert (stop["round"], stop["labelled"]) == (model.round, model.labelled) == (3, 21)
    assert "delivery" in model.trained.classes


def test_labels_that_never_cease_do_not_hold_a_stop_back(start, stop_by_rule):
    stop_by_rule(2)
    run = start(1100).answer(1)
    run.label(run.outstanding())

    with pytest.warns(ModelBehindWarning):
        for item in run.set_aside()[:6]:
            run.turn()
            run.work()
            run.label([item])

    assert [model.behind for model in run.at_stops] == [True]
    assert run.settle().model().labelled == 26


def test_a_refit_that_keeps_failing_does_not_hold_a_stop_back(start, monkeypatch):
    run = start(1100, stopping={"budget": 30}).answer(1)

    def fail(*_):
        run.failure_count += 1

    monkeypatch.setitem(JOBS, "refit", fail)
    run.label(run.set_aside()[:10])
    run.label(run.outstanding())
    with pytest.warns(ModelBehindWarning):
        run.settle()

    assert [stop["reason"] for stop in run.events("stop")] == ["budget"]
    assert_said_to_be_behind(run)


def test_review_lists_a_dispute_between_items_with_one_text(start):
    run = start().answer(2)
    said = {"a": "bug", "b": "bug", "c": "billing"}
    twins = write_jsonl(run.folder / "more.jsonl", [{"id": i, "text": "same"} for i in said])
    run.desk.pool.add(twins, "more.jsonl", int)
    while run.desk.pool.has_backlog:
        run.desk.pool.step()
    run.say(*({"id": one, "label": label, "annotator": one} for one, label in said.items()))

    listed = command("review", run.folder, "--json").stdout.splitlines()

    assert [one["annotators"] for one in map(json.loads, listed) if one["id"] in said] == [said] * 3


def test_a_stop_with_labels_for_the_confidence_set_alone_has_a_model(start):
    run = start(1100, stopping={"budget": 30})

    run.label(run.set_aside()[:30])
    run.say(*({"id": one, "skip": True} for one in run.outstanding()))
    run.settle(0)

    assert [model.labelled for model in run.at_stops] == [30]


def test_labels_with_their_own_text_reach_a_stopped_model(start):
    run = start(stopping={"budget": 20}).answer()
    items, _ = corpus(20, ("delivery",), seed=3)

    run.say(*({"text": item["text"], "label": "delivery"} for item in items))

    assert run.settle().model().predict(["parcel courier van"]) == ["delivery"]
    assert len(run.events("stop", "resumed")) == 1


def test_the_audit_scores_the_model_that_users_get(start):
    run = start(audit={"items": 20, "share": 0.5}, stopping={"budget": 60}).answer()
    assert run.status()["audit"]["score"] > 0.8

    run.label(sorted(set(run.labelled()) - set(run.set_aside("audit"))), SWAPPED)

    assert run.settle().status()["audit"]["score"] < 0.2


@pytest.mark.parametrize(("size", "budget"), [(200, 30), (30, None)])
def test_retractions_lift_a_stop_for_the_budget_or_the_pool(start, size, budget):
    run = start(size, stopping={"budget": budget}).answer()

    run.retract(run.labelled()[:7])
    run.settle()

    assert (run.status()["stop"], len(run.outstanding())) == (None, 7)
    first, resumed, second = run.answer().events("stop", "resumed")
    assert resumed["cause"] == "labels were retracted"
    assert (second["reason"], second["labelled"]) == (first["reason"], 30)


@pytest.mark.parametrize(("size", "budget"), [(200, 30), (30, None)])
def test_a_retraction_that_frees_nothing_lifts_no_stop(start, size, budget):
    run = start(size, stopping={"budget": budget}).answer()
    run.say({"id": "own", "text": "my own text", "label": "bug"})
    run.settle()

    run.retract(["own"])

    assert run.settle().model().labelled == 30
    assert len(run.events("stop", "resumed")) == 1


def test_only_many_retractions_lift_a_rules_stop(start, stop_by_rule):
    stop_by_rule(4)
    run = start(1100).answer()

    run.retract(run.labelled()[:3])
    assert run.settle().status()["stop"]
    run.retract(run.labelled()[:1])
    status = run.settle().status()

    assert (status["stop"], status["falls"], status["outstanding"]) == (None, 0, 10)
    assert run.answer().status()["stop"]["labelled"] == 76


@pytest.mark.parametrize("during_the_round", [False, True])
@pytest.mark.parametrize("revise", [Run.retract, lambda run, ids: run.label(ids, SWAPPED)])
def test_many_revisions_clear_the_falls(start, stop_by_rule, revise, during_the_round):
    stop_by_rule(4)
    run = start(1100).answer(3)
    earlier = run.labelled()

    run.label(run.outstanding())
    if during_the_round:
        run.turn()
        run.work()
    revise(run, earlier[:6])
    run.rounds.advance(run.desk.intake.last_arrival, importing=False, backlog=False)
    status = run.settle().status()

    assert (status["stop"], status["falls"]) == (None, 0)
    assert status["curve_restarted"] == "many labels were corrected or retracted"


def test_a_round_on_fewer_labels_than_the_last_point_is_no_point(start):
    run = start(1100).answer(8)
    earlier, batch = run.labelled(), run.outstanding()

    run.retract(earlier[:7])
    run.label(batch[:5])
    run.say(*({"id": one, "skip": True} for one in batch[5:]))
    status = run.settle().status()

    assert (status["round"], len(status["history"]), status["curve_restarted"]) == (10, 8, None)


def test_retractions_that_leave_one_class_leave_no_model(start):
    run = start(stopping={"budget": 20}).answer()

    run.retract([one for one, label in run.desk.labels().items() if label == "bug"])
    status = run.settle().status()

    assert (status["state"], status["model_behind"]) == ("seeding", False)
    with pytest.raises(AldaemonError, match="needs answers that differ"):
        run.model()
    assert run.answer().model().labelled == 20


def test_the_peak_model_is_behind_only_if_its_own_labels_changed(start):
    run = start(1100).answer(1)
    first = run.labelled()

    run.label(run.outstanding()[:2])
    assert not load_model(run.folder, "peak").behind
    run.label(first[:1], SWAPPED)

    with pytest.warns(ModelBehindWarning, match="peak model"):
        load_model(run.settle().folder, "peak")


def test_a_model_catches_up_after_a_restart_and_in_a_backup(start, tmp_path):
    run = start(stopping={"budget": 20}).answer()
    assert command("backup", run.folder, tmp_path / "whole").exit_code == 0
    run.label(run.labelled(), SWAPPED)
    run.turn(LONGEST_LAG_SECONDS)
    assert command("backup", run.folder, tmp_path / "behind").exit_code == 0

    run.desk.restart()
    run.attach()
    restored = Run(Desk.at(tmp_path / "behind"), run.truth, run.clock)

    assert not load_model(tmp_path / "whole").behind
    for one in (run, restored):
        assert_said_to_be_behind(one)
        assert one.settle().model().predict(TEXTS) == ["billing", "bug"]
        assert len(one.events("stop", "resumed")) == 1
    restored.desk.close()


def test_a_model_of_which_nothing_is_recorded_is_trained_again(start):
    run = start(stopping={"budget": 20}).answer()
    set_state(run.desk.ledger, delivered=None)

    assert_said_to_be_behind(run)
    assert_up_to_date(run.settle())
    assert len(run.events("stop", "resumed")) == 1


def test_a_lost_model_is_made_again(start):
    run = start(stopping={"budget": 20}).answer()
    shutil.rmtree(run.desk.project.artifacts)
    assert_up_to_date(run)
    shutil.rmtree(run.desk.project.models)

    run.attach()

    assert run.settle().model().labelled == 20


def test_only_a_projects_own_model_file_is_compared_with_its_labels(start, tmp_path):
    run = start().answer(1)
    own = run.desk.project.model("last")
    copies = [shutil.copy(own, folder) for folder in (tmp_path, run.folder)]

    run.label(run.labelled(), SWAPPED)

    assert [load_model(copy).behind for copy in copies] == [False, False]
    with pytest.warns(ModelBehindWarning):
        load_model(own)


def test_a_model_loads_although_the_ledger_cannot_be_read(start):
    run = start().answer(1)
    run.desk.ledger._db.execute("PRAGMA user_version = 999")

    with pytest.warns(ModelBehindWarning, match="may be behind"):
        assert run.model().labelled == 10


@pytest.mark.parametrize(("held", "reason"), [(199, "budget"), (200, "confidence_fell")])
def test_a_small_confidence_set_cannot_stop_a_project(start, stop_by_rule, tmp_path, held, reason):
    stop_by_rule(2)
    path = write_jsonl(tmp_path / "held.jsonl", corpus(held, seed=1, prefix="held")[0])

    status = start(confidence_set=str(path), stopping={"budget": 40}).answer().status()

    assert status["stop"]["reason"] == reason
    assert any("too small to trust" in note for note in status["notes"]) == (held < 200)


def test_a_real_daemon_trains_again_after_its_stop(make_service):
    items, truth = corpus(200)
    service = make_service(items, stopping={"budget": 20}).start()
    stop = service.run_to_stop(truth)

    service.send(*({"id": one, "label": SWAPPED[was]} for one, was in service.export().items()))
    service.until(lambda status: not status["model_behind"])

    assert load_model(service.folder).predict(TEXTS) == ["billing", "bug"]
    assert service.events(after=stop["seq"]) == []
    assert {entry["level"] for entry in service.logs()} == {"info"}
