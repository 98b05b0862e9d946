"""From the first batch to the stop, through the real daemon and the real tool."""

import json

import pytest

from tests.connectors import loop
from tests.support.service import command

pytestmark = [pytest.mark.tools, pytest.mark.timeout(900)]
every_tool = pytest.mark.parametrize("tool", ["label_studio", "doccano", "argilla"])


@every_tool
@pytest.mark.parametrize("task", ["single-label", "spans"])
def test_first_batch_to_stop(request, make_service, tool, task):
    loop.check_first_batch_to_stop(make_service, request.getfixturevalue(tool).new_desk(task))


@every_tool
def test_init_takes_everything_from_a_project_that_holds_its_tasks(
    request, make_service, monkeypatch, tmp_path, tool
):
    desk = request.getfixturevalue(tool).new_desk("single-label")
    _, answers = loop.texts_and_answers(desk.task, 60)
    desk.add(list(answers))
    by_text = {card.text: card for card in desk.cards()}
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
    service.wait(lambda: sum(bool(c.suggestion) for c in desk.cards()) >= len(chosen), "the batch")
    for _ in chosen:
        service.wait(lambda: desk.first_in_line() in chosen, "our batch to come first")
        text = desk.first_in_line()
        desk.answer(by_text[text], answers[text])
    assert service.next_event("stop")["labelled"] == 14
    assert len(desk.cards()) == 60
