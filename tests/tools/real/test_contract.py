"""The connectors' promises, on the real tools."""

import pytest

from tests.support.waiting import wait_for
from tests.tools import contract
from tests.tools.driver import offer

pytestmark = [pytest.mark.tools, pytest.mark.timeout(900)]


class TestLabelStudio(contract.LabelStudioContract):
    @pytest.fixture
    def new_desk(self, label_studio):
        return label_studio.new_desk

    def test_a_personal_access_token(self, new_desk, attach):
        desk = new_desk("single-label")
        attach(desk, token=desk.personal_token()).want([offer("a")])
        assert desk.remote("a").text == "Text of a."

    def test_many_pages_and_a_restart_of_the_tool(self, label_studio, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk, poll_seconds=0.5)
        offers = [offer(f"item-{n}") for n in range(260)]
        driver.want(offers[:250])
        label_studio.kill()
        driver.sync.want(offers, None)
        wait_for(lambda: "cannot reach" in (driver.sync.health.problem or ""))
        label_studio.start()
        wait_for(lambda: driver.sync.health.waiting == 260, seconds=180)
        driver.restart()
        driver.want(offers)
        assert [remote.item for remote in desk.remote_tasks()] == [each.item.id for each in offers]


class TestDoccano(contract.DoccanoContract):
    @pytest.fixture
    def new_desk(self, doccano):
        return doccano.new_desk


class TestAssigningDoccano(contract.DoccanoContract):
    @pytest.fixture
    def new_desk(self, assigning_doccano):
        return assigning_doccano.new_desk


class TestArgilla(contract.ArgillaContract):
    @pytest.fixture
    def new_desk(self, argilla):
        return argilla.new_desk
