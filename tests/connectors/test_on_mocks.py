from functools import partial

import pytest

from tests.connectors import contract


class TestLabelStudio(contract.KeepsAnnotatorsApart):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "label-studio")


class TestDoccano(contract.DoccanoContract):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "doccano")


class TestArgilla(contract.KeepsAnnotatorsApart):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "argilla")
