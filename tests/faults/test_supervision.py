"""Jobs that hang or fail, processes that are left behind, and embedding that is cut short."""

from pathlib import Path

import psutil
import pytest

from tests.faults.processes import family, is_alive, redis_servers, workers
from tests.support.encoders import tiny_model
from tests.support.service import command
from tests.support.texts import corpus
from tests.support.waiting import PATIENCE_SECONDS, wait_for

CHECKOUT = str(Path(__file__).parents[2])


@pytest.fixture
def behaviour(tmp_path):
    return tmp_path / "behaviour"


def start_misbehaving(make_service, behaviour):
    """A project with a model, whose next job is the round after `answer_last`."""
    items, truth = corpus(200)
    model = {
        "kind": "tests.faults.misbehaving.Misbehaving",
        "params": {"behaviour": str(behaviour)},
    }
    service = make_service(items, model=model).start(PYTHONPATH=CHECKOUT)
    service.answer({"items": service.next_event()["items"] + items[:40]}, truth)
    assert "suggestion" in service.next_event()["items"][0]
    return service, truth


def answer_last(service, truth):
    service.answer(service.events("batch")[-1], truth)


def test_a_failing_job_is_shown_and_a_killed_daemon_leaves_nothing(make_service, behaviour):
    service, truth = start_misbehaving(make_service, behaviour)

    behaviour.write_text("fail")
    answer_last(service, truth)
    problems = service.until(lambda status: status["daemon"]["problems"])["daemon"]["problems"]
    assert "the licence server is away" in problems["job whole_round"]
    assert "the licence server is away" in " ".join(
        command("status", service.folder).stdout.split()
    )
    assert "the licence server is away" in service.logs("job_failed")[0]["cause"]
    assert len(service.logs("job_crashed")) <= 1

    behaviour.unlink()
    service.next_event("batch")
    service.until(lambda status: not status["daemon"]["problems"])
    assert service.logs("problem_cleared")[-1]["part"] == "job whole_round"

    behaviour.write_text("hold the lock")
    answer_last(service, truth)
    service.wait(lambda: not behaviour.exists(), "the job to begin")
    children = family(service)
    assert workers(service) and redis_servers(service)
    service.kill()
    wait_for(lambda: not any(map(is_alive, children)), "the daemon's children to end")


def test_a_hung_job_is_ended_and_retried_whatever_the_config_says_by_then(make_service, behaviour):
    service, truth = start_misbehaving(make_service, behaviour)
    service.stop()
    # A new worker's first round must fit in the limit, however slow or busy this machine is.
    limit = max(3 * service.logs("round")[-1]["seconds"], 5)
    service.configure(workers={"job_timeout_seconds": min(limit, PATIENCE_SECONDS / 2)})
    service.start(PYTHONPATH=CHECKOUT)
    service.project.config.write_text("half an edit")

    behaviour.write_text("hang")
    answer_last(service, truth)

    assert "suggestion" in service.next_event("batch")["items"][0]
    assert not behaviour.exists()
    lost = service.logs("worker_lost")
    assert {entry["cause"] for entry in lost} == {"ran past workers.job_timeout_seconds"}
    assert not psutil.pid_exists(lost[0]["pid"])


@pytest.mark.slow
def test_a_worker_that_computes_in_silence_is_left_to_finish(make_service, behaviour):
    service, truth = start_misbehaving(make_service, behaviour)

    behaviour.write_text("compute")
    answer_last(service, truth)

    service.next_event("batch")
    assert not behaviour.exists()
    assert not service.logs("worker_lost")


def test_embedding_resumes_after_a_crash(make_service, tmp_path):
    items, truth = corpus(8000)
    features = {"kind": None, "encoder": str(tiny_model(tmp_path)), "max_tokens": 8}
    service = make_service(items, features=features).start()

    def chunks():
        return {p.name: p.stat().st_mtime_ns for p in service.project.artifacts.glob("embedded-*")}

    service.answer(service.next_event(), truth)
    service.wait(lambda: len(chunks()) >= 6, "some chunks")
    service.kill()
    before = chunks()
    service.start()
    batch = service.next_event()

    def is_finished():
        assert all(before.get(name, made) == made for name, made in chunks().items())
        return service.logs("features_ready")

    service.wait(is_finished, "the features")
    assert "suggestion" in batch["items"][0]
