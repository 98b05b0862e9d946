import secrets
from contextlib import contextmanager

import httpx
import pytest

from tests.tools.conftest import mock_desk  # noqa: F401
from tests.tools.desks import ArgillaDesk, DoccanoDesk, LabelStudioDesk
from tests.tools.driver import (
    attach,  # noqa: F401
    connected,  # noqa: F401
)
from tests.tools.real import servers


class _Users:
    """The owner's headers, and those of a second user who is made when first needed.

    Each desk has its own second user, since a test may remove them from the server.
    """

    def __init__(self, owner, make_second):
        self._users, self._make_second = [owner], make_second

    def __getitem__(self, number):
        if number == len(self._users):
            self._users.append(self._make_second(f"user-{secrets.token_hex(4)}"))
        return self._users[number]


@pytest.fixture(scope="session")
def label_studio(tmp_path_factory):
    def sign_up(name):
        with httpx.Client(base_url=server.url, timeout=120) as second:
            second.get("/user/signup/")
            form = {
                "email": f"{name}@example.com",
                "password": server.password,
                "how_find_us": "Other",
                "csrfmiddlewaretoken": second.cookies["csrftoken"],
            }
            second.post("/user/signup/", data=form)
            token = second.get("/api/current-user/token").json()["token"]
        return {"Authorization": f"Token {token}"}

    with servers.label_studio(tmp_path_factory.mktemp("label-studio")) as server:
        owner = {"Authorization": f"Token {server.token}"}
        server.new_desk = lambda task, **options: LabelStudioDesk(
            server.url, server.token, _Users(owner, sign_up), task
        ).create(**options)
        yield server


@contextmanager
def _doccano(tmp_path_factory, environment_name):
    def sign_in(name):
        login = {"username": name, "password": server.password}
        return httpx.post(f"{server.url}/v1/auth/login/", json=login, timeout=120).json()["key"]

    def delete_second_account():
        server.replace_account("second")  # later tests need one
        users[1] = {"Authorization": f"Token {sign_in('second')}"}

    def new_desk(task, shared=True):
        desk = DoccanoDesk(server.url, tokens[0], users, task).create(shared)
        desk.server = server
        return desk

    with servers.doccano(tmp_path_factory.mktemp("doccano"), environment_name) as server:
        tokens = [sign_in(name) for name in ("admin", "second")]
        users = [{"Authorization": f"Token {token}"} for token in tokens]
        server.new_desk, server.delete_second_account = new_desk, delete_second_account
        yield server


@pytest.fixture(scope="session")
def doccano(tmp_path_factory):
    with _doccano(tmp_path_factory, "doccano") as server:
        yield server


@pytest.fixture(scope="session")
def assigning_doccano(tmp_path_factory):
    with _doccano(tmp_path_factory, "doccano-1.8.5") as server:
        yield server


@pytest.fixture(scope="session")
def argilla(tmp_path_factory):
    def add_user(name):
        user = {"first_name": "B", "username": name, "password": server.password, "role": "owner"}
        made = httpx.post(f"{server.url}/api/v1/users", json=user, headers=owner, timeout=120)
        return {"X-Argilla-Api-Key": made.json()["api_key"]}

    with servers.argilla(tmp_path_factory.mktemp("argilla")) as server:
        owner = {"X-Argilla-Api-Key": server.token}
        server.new_desk = lambda task, **options: ArgillaDesk(
            server.url, server.token, _Users(owner, add_user), task
        ).create(**options)
        yield server
