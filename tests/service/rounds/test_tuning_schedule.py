"""When an encoder is fine-tuned, and for how long users' model may include it."""

import pytest

from aldaemon.artifacts.manifests import model_of, outcome_of
from aldaemon.learning.round_types import Trial, TuningOutcome
from aldaemon.service.rounds.fine_tuning import FineTuning
from tests.support.desk import set_state
from tests.support.texts import corpus

ITEMS, TRUTH = corpus(700)
BETTER, NO_BETTER = (TuningOutcome(Trial(50, 0.7, 0.8, verdict)) for verdict in (True, False))


class Project:
    def __init__(self, desk):
        self.desk, self.tuning = desk, FineTuning(desk.ledger, desk.store, is_enabled=True)
        set_state(desk.ledger, seeding=False)

    def label(self, count):
        """Bring the labels to this count, and return whether a tuning is then running."""
        new = list(TRUTH.items())[self.desk.ledger.labels.count() : count]
        if new:
            self.desk.send(*({"id": key, "label": label} for key, label in new))
        self.tuning.advance("setup", silence=60)
        return bool(self.tuning.jobs())

    def finish(self, outcome):
        name = self.tuning.running.name
        self.desk.store.write(model_of(name), {})
        self.desk.store.write(outcome_of(name), outcome)
        self.tuning.advance("setup", silence=60)


@pytest.fixture
def project(make_desk):
    return Project(make_desk(ITEMS))


@pytest.mark.parametrize("outcome", [BETTER, NO_BETTER, TuningOutcome(failure="no memory")])
def test_it_runs_as_the_labels_double_and_once_after_the_stop(project, outcome):
    assert [project.label(count) for count in (199, 200)] == [False, True]
    project.finish(outcome)
    assert bool(project.tuning.in_use()) == (outcome is BETTER)

    assert [project.label(count) for count in (399, 400)] == [False, True]
    project.finish(outcome)
    assert not project.label(450)

    set_state(project.desk.ledger, stop={"reason": "budget"})
    assert project.label(450)
    project.finish(outcome)
    assert not project.label(450)


def test_a_failure_keeps_the_encoder_in_use_and_is_tried_again_after_a_restart(project):
    project.label(200)
    project.finish(BETTER)
    in_use = project.tuning.in_use()
    project.label(400)
    project.finish(TuningOutcome(failure="no memory"))

    assert (project.tuning.in_use(), project.label(400)) == (in_use, False)
    assert Project(project.desk).label(400)


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.desk.send({"id": "item-0", "label": "billing"}),
        lambda project: project.label(601),
        lambda project: set_state(project.desk.ledger, segment=1),
    ],
    ids=["a correction", "three times the labels", "a restart of the curve"],
)
def test_a_tuned_encoder_is_dropped_when_its_verdict_may_no_longer_hold(project, change):
    project.label(200)
    project.finish(BETTER)
    project.label(300)
    assert project.tuning.in_use()

    change(project)

    assert project.tuning.in_use() is None
