"""A tool that is down, slow, rate-limiting or wrong loses nothing and is sent nothing twice."""

import random
import threading
import time

import pytest

from aldaemon.records import Item, Offer
from aldaemon.tools import sender
from aldaemon.tools.protocol import id_of_text
from tests.support.waiting import wait_for
from tests.tools.desks import LABELS
from tests.tools.driver import offer
from tests.tools.mocks.label_studio import PERSONAL_TOKEN
from tests.tools.mocks.server import HANG_UP, MockServer, sample

OFFERS = [offer(name, "pos") for name in "abcde"]
every_tool = pytest.mark.parametrize("kind", ["label-studio", "doccano", "argilla"])


def is_send(request):
    return request.method != "GET" and request.path.endswith(("/import", "/examples", "/bulk"))


def items_in(desk):
    return sorted(remote.item for remote in desk.remote_tasks())


def problem_of(driver):
    return wait_for(lambda: driver.sync.health.problem)


def all_arrive_once(driver, desk):
    wait_for(lambda: driver.sync.health.waiting == len(OFFERS) and not driver.sync.health.problem)
    driver.settle()
    assert items_in(desk) == list("abcde")


@every_tool
def test_a_tool_that_is_down_shows_in_health_and_catches_up(mock_desk, attach, kind):
    desk = mock_desk(kind)
    desk.server.stop()
    driver = attach(desk)
    driver.sync.want(OFFERS, None)
    assert "cannot reach" in problem_of(driver)
    assert not driver.sync.health.ready
    desk.server.start()
    all_arrive_once(driver, desk)


@every_tool
@pytest.mark.parametrize("outcome", [HANG_UP, (500, b"<html>"), (504, {}), (200, b"<html>")])
def test_a_send_whose_answer_is_lost_is_not_repeated(mock_desk, attach, kind, outcome):
    desk = mock_desk(kind)

    def lose_the_answer(request):
        if not is_send(request):
            return None
        desk.server.fault = None
        desk.server.respond(request)
        return outcome

    desk.server.fault = lose_the_answer
    driver = attach(desk)
    driver.sync.want(OFFERS, None)
    all_arrive_once(driver, desk)


@every_tool
def test_a_send_that_never_took_effect_is_made_again(mock_desk, attach, kind):
    desk = mock_desk(kind)
    once = iter([HANG_UP])
    desk.server.fault = lambda request: is_send(request) and next(once, None)
    driver = attach(desk, timeout_seconds=0.4)
    driver.sync.want(OFFERS, None)
    all_arrive_once(driver, desk)


@every_tool
def test_a_send_still_at_work_in_the_tool_is_not_repeated_after_a_crash(mock_desk, attach, kind):
    desk = mock_desk(kind)
    arrived, may_finish = threading.Event(), threading.Event()

    def dawdle(request):
        if is_send(request) and not arrived.is_set():
            arrived.set()
            may_finish.wait(60)
            desk.server.respond(request)
            return HANG_UP
        return None

    desk.server.fault = dawdle
    crashed = attach(desk)
    crashed.sync.want(OFFERS, None)
    assert arrived.wait(60)
    crashed.sync.want(OFFERS, None)  # the daemon does not wait on the tool
    crashed.sync._closing.set()  # as good as killed: it makes no further request
    driver = attach(desk)
    driver.want(OFFERS)
    assert "a" not in items_in(desk)
    may_finish.set()
    all_arrive_once(driver, desk)


def test_a_slow_tool_shows_in_health(mock_desk, attach):
    desk = mock_desk("doccano")
    desk.server.fault = lambda request: time.sleep(0.5)
    assert "timeout_seconds" in problem_of(attach(desk, timeout_seconds=0.1))


@pytest.mark.parametrize("retry_after", ["600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_tool_that_asks_for_a_pause_gets_it(mock_desk, attach, retry_after):
    desk = mock_desk("label-studio")
    desk.server.requests.clear()
    desk.server.fault = lambda request: (429, {}, {"Retry-After": retry_after})
    driver = attach(desk)
    assert "limiting" in problem_of(driver)
    driver.sync.want(OFFERS, None)
    time.sleep(0.3)
    assert len(desk.server.requests) == 1


@every_tool
@pytest.mark.parametrize("failure", [(503, {}), (429, {}, {"Retry-After": "soon"})])
def test_a_tool_that_fails_a_third_of_requests_is_still_served(mock_desk, attach, kind, failure):
    desk = mock_desk(kind)
    desk.add([f"Old {n}." for n in range(7)])
    for remote in desk.remote_tasks():
        desk.answer(remote, ["neg"])
    rng = random.Random(0)
    desk.server.fault = lambda request: rng.choice([None, None, failure])
    driver = attach(desk, poll_seconds=0.002)
    driver.sync.want(OFFERS, None)
    for n in range(7):
        driver.expect(id_of_text(f"Old {n}."), "neg")
    wait_for(lambda: driver.sync.health.waiting == len(OFFERS))
    driver.close()
    desk.server.fault = None
    assert [remote.item for remote in desk.remote_tasks()[7:]] == list("abcde")


def test_a_doccano_example_whose_suggestion_failed_is_not_sent_again(mock_desk, attach):
    desk = mock_desk("doccano")
    once = iter([(429, {})])
    desk.server.fault = lambda request: request.path.endswith("/categories") and next(once, None)
    driver = attach(desk)
    driver.sync.want(OFFERS, None)
    all_arrive_once(driver, desk)


def test_a_doccano_confirmation_made_during_a_read_can_be_taken_back(mock_desk, attach):
    desk = mock_desk("doccano", "spans", shared=False)
    driver = attach(desk)
    driver.want([offer("a")])
    remote = desk.remote("a")

    def confirm_meanwhile(request):
        if request.path.endswith("/download"):
            desk.server.fault = None
            desk.answer(remote, [], user=1)

    desk.server.fault = confirm_meanwhile
    desk.answer(remote, [])
    driver.expect("a", [], [])
    desk.take_back(remote, user=1)
    driver.expect("a", [])


def test_an_answer_that_leaves_its_item_outstanding_is_named(mock_desk, attach, monkeypatch):
    desk = mock_desk("doccano")
    driver = attach(desk)
    driver.want([offer("a")])
    monkeypatch.setattr(sender, "_STUCK_SECONDS", 0.1)
    desk.answer(desk.remote("a"), ["pos"])
    assert "'a', have only an answer" in problem_of(driver)


def test_a_review_in_the_round_of_the_first_offer_is_sent(mock_desk, attach):
    desk = mock_desk("label-studio")
    driver = attach(desk)
    driver.want([offer("a")])
    desk.answer(desk.remote("a"), ["pos"])
    driver.want([offer("a", purpose="review")])
    assert items_in(desk) == ["a", "a"]


def test_the_notice_shows_although_our_predictions_were_deleted(mock_desk, attach):
    desk = mock_desk("label-studio")
    driver = attach(desk)
    driver.want([offer("a", "pos")])
    desk.server.tasks[desk.remote("a").key]["predictions"] = []
    desk.server.project["model_version"] = ""
    driver.sync.want([], "Done.")
    wait_for(lambda: "Done." in desk.instructions())
    assert desk.settings()["show_instruction"]
    driver.want([])
    assert not desk.settings()["show_instruction"]


@every_tool
def test_the_token_does_not_follow_a_redirect(mock_desk, attach, kind):
    desk = mock_desk(kind)
    with MockServer() as other:
        desk.server.fault = lambda request: (307, {}, {"Location": other.url + request.path})
        assert "redirects" in problem_of(attach(desk))
        assert other.requests == []


def test_a_token_that_the_tool_echoes_is_not_shown(mock_desk, attach):
    desk = mock_desk("doccano")
    desk.server.fault = lambda request: (401, {"detail": f"bad\x1b[2J {desk.token}"})
    assert problem_of(attach(desk)) == "doccano refused the token: bad [2J ***"


def test_a_personal_access_token_is_refreshed_when_it_runs_out(mock_desk, attach):
    desk = mock_desk("label-studio")
    driver = attach(desk, token=PERSONAL_TOKEN)
    driver.want(OFFERS[:2])
    desk.server.access = "access-1"
    driver.want(OFFERS)
    assert items_in(desk) == list("abcde")
    assert sum(request.path == "/api/token/refresh" for request in desk.server.requests) == 2
    assert "refused the token" in problem_of(attach(desk, token="a.wrong.one"))


def test_an_item_without_a_displayed_field_is_named_and_keeps_no_other_out(mock_desk, attach):
    desk = mock_desk("label-studio", beside=True)
    extra = {"title": "Shown", "salary": 1}
    offers = [Offer(Item(name, name, extra={} if name == "c" else extra), 1) for name in "abcde"]
    driver = attach(desk)
    driver.sync.want(offers, None)
    assert "'c'" in problem_of(driver) and "title" in problem_of(driver)
    assert items_in(desk) == list("abde")
    assert driver.answers("c") is None
    sent = next(iter(desk.server.tasks.values()))["data"]
    assert sent == {"body": "a", "title": "Shown", "item_id": "a"}


def test_an_item_that_the_tool_refuses_is_named_and_keeps_no_other_out(mock_desk, attach):
    desk = mock_desk("label-studio")
    desk.server.fault = lambda request: "of c" in str(request.body) and (413, {"detail": "Long."})
    driver = attach(desk)
    driver.sync.want(OFFERS, None)
    assert "'c'" in problem_of(driver) and "Long." in problem_of(driver)
    assert items_in(desk) == list("abde")


def test_an_unusable_answer_is_a_problem_beside_the_usable_one(mock_desk, attach):
    desk = mock_desk("label-studio")
    driver = attach(desk)
    driver.want([offer("a")])
    desk.answer(desk.remote("a"), ["pos", "neg"])
    desk.answer(desk.remote("a"), ["neg"], user=1)
    driver.expect("a", "neg")
    assert "takes one label" in driver.snapshot("a").problems[0]


def test_nothing_is_sent_or_changed_before_the_daemon_says_what_it_wants(mock_desk, attach):
    desk = mock_desk("label-studio")
    desk.add(["Old task."])
    desk.server.requests.clear()
    driver = attach(desk)
    driver.settle()
    assert driver.sync.health.ready
    assert {request.method for request in desk.server.requests} == {"GET"}


def test_captured_label_studio_pages_give_their_readings(mock_desk, attach):
    desk = mock_desk("label-studio")
    desk.show(desk.page(LABELS[desk.task]).replace('"tag"', '"label"').replace("$body", "$text"))
    for page in (1, 2):
        tasks = sample(f"label-studio/single/api-tasks-page{page}.json")["tasks"]
        desk.server.tasks |= {task["id"]: task for task in tasks}
    driver = attach(desk)
    driver.settle()
    assert [driver.answers(f"single-{n}") for n in range(1, 9)] == [
        *(["pos"], ["neg"], ["neg"], ["neutral", "pos"], ["skip"], ["skip"], None, None)
    ]
