"""The real daemon behind a mock tool."""

from tests.support.service import command
from tests.tools import loop
from tests.tools.desks import INSTRUCTIONS


def test_first_batch_to_stop_then_corrections_and_resume(make_service, mock_desk):
    desk = mock_desk("label-studio")
    desk.server.largest_page = 100
    service = loop.check_first_batch_to_stop(make_service, desk)

    remote = desk.remote_tasks()[0]
    desk.answer(remote, ["neutral"])
    service.wait(lambda: service.export()[remote.item] == "neutral", "the correction")
    desk.take_back(remote)
    service.wait(lambda: service.export()[remote.item] != "neutral", "the earlier answer")

    desk.server.fault = lambda request: (503, {})
    service.until(lambda status: "503" in str(status), "the fault to show")
    service.kill()
    desk.server.fault = None
    service.configure(stopping={"budget": 35})
    assert command("resume", service.folder).exit_code == 0
    service.start(ALDAEMON_TOOL_TOKEN=desk.token)
    service.wait(lambda: desk.instructions() == INSTRUCTIONS, "the notice to go")
    service.wait(lambda: len(desk.remote_tasks()) == 35, "the last batch")
    assert len({remote.item for remote in desk.remote_tasks()}) == 35
