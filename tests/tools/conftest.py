from contextlib import ExitStack

import pytest

from tests.tools.desks import ArgillaDesk, DoccanoDesk, LabelStudioDesk
from tests.tools.driver import (
    attach,  # noqa: F401
    connected,  # noqa: F401
)
from tests.tools.mocks import argilla, doccano, label_studio

_TOOLS = {
    "label-studio": (label_studio.MockLabelStudio, LabelStudioDesk, label_studio.TOKENS),
    "doccano": (doccano.MockDoccano, DoccanoDesk, list(doccano.USERS)),
    "doccano-1.8.5": (doccano.MockAssigningDoccano, DoccanoDesk, list(doccano.USERS)),
    "argilla": (argilla.MockArgilla, ArgillaDesk, argilla.KEYS),
}


@pytest.fixture
def mock_desk():
    """Makes a project in a mock of the tool. The mock is the desk's `server`."""
    with ExitStack() as stack:

        def make(kind, task="single-label", **options):
            mock, desk_class, tokens = _TOOLS[kind]
            server = stack.enter_context(mock())
            users = [
                {"X-Argilla-Api-Key": key}
                if kind == "argilla"
                else {"Authorization": f"Token {key}"}
                for key in tokens
            ]
            desk = desk_class(server.url, tokens[0], users, task).create(**options)
            desk.server = server
            return desk

        yield make
