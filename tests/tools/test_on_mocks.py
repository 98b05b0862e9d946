from functools import partial

import pytest

from tests.tools import contract


class TestLabelStudio(contract.LabelStudioContract):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "label-studio")


class TestDoccano(contract.DoccanoContract):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "doccano")


class TestAssigningDoccano:
    test_annotators_see_the_batch = contract.DoccanoContract.test_annotators_see_the_batch

    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "doccano-1.8.5")


class TestArgilla(contract.ArgillaContract):
    @pytest.fixture
    def new_desk(self, mock_desk):
        return partial(mock_desk, "argilla")
