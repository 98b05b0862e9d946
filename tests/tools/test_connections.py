"""What a project knows of a tool belongs to one project in that tool, wherever it is served."""

import json

import pytest

from tests.tools.desks import INSTRUCTIONS
from tests.tools.mocks.server import MockServer

every_tool = pytest.mark.parametrize("kind", ["label-studio", "doccano", "argilla"])


def answered(desk, connected):
    project = connected(desk)
    project.send("a", "b")
    remotes = desk.remote_tasks()
    for remote in remotes:
        desk.answer(remote, ["pos"])
    project.expect(a="pos", b="pos")
    return project, remotes


def as_an_older_release_left_it(project, desk):
    """Its ledger names no connection, and its note names only the kind and the project."""
    project.inbox.close()
    with project.intake.ledger.transaction():
        project.intake.ledger._db.set_fact("connections", None)
    note = project.intake.project.tool_answers
    (remotes,) = json.loads(note.read_bytes()).values()
    note.write_text(json.dumps({f"{desk.kind} {desk.project}": remotes}))


@pytest.mark.parametrize("is_older", [False, True])
@pytest.mark.parametrize("kind", ["label-studio", "argilla"])
def test_a_skip_in_another_tool_retracts_nothing(mock_desk, connected, kind, is_older):
    old, new = mock_desk("doccano"), mock_desk(kind)
    project, _ = answered(old, connected)
    if is_older:
        as_an_older_release_left_it(project, old)
    project.connect(new)
    project.send("a", purpose="review", suggestion="neg")
    new.skip(new.remote("a"))
    project.until(lambda: project.stored() >= 3)
    assert (project.labels(), project.stored()) == ({"a": "pos", "b": "pos"}, 3)


@every_tool
def test_an_older_project_goes_on_as_it_was(mock_desk, connected, kind):
    desk = mock_desk(kind)
    project, (first, _) = answered(desk, connected)
    as_an_older_release_left_it(project, desk)
    desk.take_back(first)
    project.connect(desk)
    project.expect(b="pos")
    assert project.stored() == 3


def test_an_older_projects_rejection_can_be_corrected(mock_desk, connected):
    desk = mock_desk("label-studio")
    project = connected(desk)
    project.send("a")
    remote = desk.remote("a")
    desk.answer(remote, ["pos", "neg"])
    assert project.until(project.rejected)[0][0] == "tool:a"
    as_an_older_release_left_it(project, desk)
    desk.edit(remote, ["neg"])
    project.connect(desk)
    project.expect(a="neg")
    assert project.rejected() == []


@every_tool
def test_a_server_that_moves_is_the_same_connection(mock_desk, connected, kind):
    desk = mock_desk(kind)
    project, (first, second) = answered(desk, connected)
    project.close()
    desk.take_back(first)  # as if the new server had been made from a copy of before that answer
    with MockServer() as moved:
        moved.respond = desk.server.respond
        project.connect(desk, url=moved.url)
        project.settle()
        assert (project.labels(), project.stored()) == ({"a": "pos", "b": "pos"}, 2)
        desk.take_back(second)
        project.expect(a="pos")
        project.close()


@pytest.mark.parametrize("kind", ["label-studio", "doccano"])
def test_a_new_server_at_the_old_address_is_another_connection(mock_desk, connected, kind):
    old, new = mock_desk(kind), mock_desk(kind)
    project, _ = answered(old, connected)
    project.close()
    new.add(["Text of a."], item_id="a")
    old.server.respond = new.server.respond
    project.connect(old)
    project.send("c")
    new.answer(new.remote("c"), ["neg"])
    project.expect(a="pos", b="pos", c="neg")


def test_a_stopped_project_leaves_the_notice_to_one_that_still_needs_answers(mock_desk, connected):
    desk = mock_desk("doccano")
    stopped = connected(desk)
    stopped.send(notice="Done.")
    assert "Done." in desk.instructions()
    working = connected(desk)
    working.send("a")
    working.close()
    for _ in range(15):  # until it has looked at the project's settings again
        stopped.settle()
    assert desk.instructions() == INSTRUCTIONS
