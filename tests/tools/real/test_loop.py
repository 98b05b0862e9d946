"""From the first batch to the stop, through the real daemon and the real tool."""

import csv
import json
import random
import subprocess
import sys

import pytest

from tests.support.service import command
from tests.support.waiting import wait_for
from tests.tools import loop
from tests.tools.desks import LABELS

pytestmark = [pytest.mark.tools, pytest.mark.timeout(900)]
every_tool = pytest.mark.parametrize("tool", ["label_studio", "doccano", "argilla"])


@every_tool
@pytest.mark.parametrize("task", ["single-label", "spans"])
def test_first_batch_to_stop(request, make_service, tool, task):
    loop.check_first_batch_to_stop(make_service, request.getfixturevalue(tool).new_desk(task))


def test_a_new_user_takes_a_csv_pool_through_label_studio_to_a_stop(
    label_studio, monkeypatch, tmp_path
):
    """Only the documented commands and a budget. The annotator does not follow the suggestions."""
    desk = label_studio.new_desk("single-label", beside=True)
    items, _ = loop.texts_and_answers(desk.task, 400)
    texts = {f"{n:04}": f'{item["text"]} "Crème", €{n}' for n, item in enumerate(items)}
    with (tmp_path / "tickets.csv").open("w", encoding="utf-8-sig", newline="") as file:
        rows = [(key, text, f"Ticket {key}", "private") for key, text in texts.items()]
        csv.writer(file).writerows([("ID", "Text", "title", "email"), *rows])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", desk.token)
    aldaemon = [sys.executable, "-m", "aldaemon"]

    def run(*words):
        return subprocess.run([*aldaemon, *words], check=True, stdout=subprocess.PIPE).stdout

    tool = ["--tool", "label-studio", "--url", desk.url, "--project", str(desk.project)]
    run("init", "tickets", "--pool", "tickets.csv", *tool, "--set", "stopping.budget=70")
    given, rng = {}, random.Random(0)

    def has_stopped():
        return "Stop labelling" in desk.instructions()

    with subprocess.Popen([*aldaemon, "run", "tickets"]) as daemon:
        try:
            while not has_stopped():
                wait_for(lambda: loop.open_tasks(desk) or has_stopped(), seconds=400)
                for remote in loop.open_tasks(desk):
                    given[remote.text] = rng.choice(LABELS[desk.task])
                    desk.answer(remote, [given[remote.text]])
        finally:
            daemon.terminate()

    exported = [json.loads(line) for line in run("export", "tickets").splitlines()]
    assert len(exported) == 70
    assert {texts[record["id"]]: record["label"] for record in exported} == given
    assert all(record["text"] == texts[record["id"]] for record in exported)
    assert {name for task in desk.sent_fields() for name in task} == {"item_id", "body", "title"}
    status = json.loads(run("status", "tickets", "--json"))
    assert (status["stop"]["reason"], status["rejected"]) == ("budget", 0)


@every_tool
def test_init_takes_everything_from_a_project_that_holds_its_tasks(
    request, make_service, monkeypatch, tmp_path, tool
):
    desk = request.getfixturevalue(tool).new_desk("single-label")
    _, answers = loop.texts_and_answers(desk.task, 60)
    desk.add(list(answers))
    by_text = {remote.text: remote for remote in desk.remote_tasks()}
    for text in list(answers)[:4]:
        desk.answer(by_text[text], answers[text])

    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", desk.token)
    folder = tmp_path / "made"
    options = ["--tool", desk.kind, "--url", desk.url, "--project", desk.project]
    assert command("init", folder, *options).exit_code == 0
    items = [json.loads(line) for line in (folder / "pool.jsonl").read_bytes().splitlines()]
    service = loop.start_service(make_service, desk, items, budget=14)

    chosen = {item["text"] for item in service.next_event("batch")["items"]}
    assert service.status()["labelled"] == 4
    service.wait(
        lambda: sum(bool(c.suggestion) for c in desk.remote_tasks()) >= len(chosen), "the batch"
    )
    for _ in chosen:
        service.wait(lambda: desk.first_in_line() in chosen, "our batch to come first")
        text = desk.first_in_line()
        desk.answer(by_text[text], answers[text])
    assert service.next_event("stop")["labelled"] == 14
    assert len(desk.remote_tasks()) == 60
