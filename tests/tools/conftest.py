import httpx
import pytest

from tests.connectors.desks import ArgillaDesk, DoccanoDesk, LabelStudioDesk
from tests.connectors.driver import attach  # noqa: F401
from tests.tools import servers


@pytest.fixture(scope="session")
def label_studio(tmp_path_factory):
    with servers.label_studio(tmp_path_factory.mktemp("label-studio")) as server:
        with httpx.Client(base_url=server.url, timeout=120) as second:
            second.get("/user/signup/")
            form = {
                "email": "user2@example.com",
                "password": server.password,
                "how_find_us": "Other",
                "csrfmiddlewaretoken": second.cookies["csrftoken"],
            }
            second.post("/user/signup/", data=form)
            tokens = server.token, second.get("/api/current-user/token").json()["token"]
        users = [{"Authorization": f"Token {token}"} for token in tokens]
        server.new_desk = lambda task: LabelStudioDesk(server.url, tokens[0], users, task).create()
        yield server


@pytest.fixture(scope="session")
def doccano(tmp_path_factory):
    with servers.doccano(tmp_path_factory.mktemp("doccano")) as server:
        logins = [{"username": name, "password": server.password} for name in ("admin", "second")]
        tokens = [
            httpx.post(f"{server.url}/v1/auth/login/", json=login, timeout=120).json()["key"]
            for login in logins
        ]
        users = [{"Authorization": f"Token {token}"} for token in tokens]
        server.new_desk = lambda task, shared=True: DoccanoDesk(
            server.url, tokens[0], users, task
        ).create(shared)
        yield server


@pytest.fixture(scope="session")
def argilla(tmp_path_factory):
    with servers.argilla(tmp_path_factory.mktemp("argilla")) as server:
        owner = {"X-Argilla-Api-Key": server.token}
        user = {
            "first_name": "B",
            "username": "second",
            "password": server.password,
            "role": "owner",
        }
        second = httpx.post(f"{server.url}/api/v1/users", json=user, headers=owner, timeout=120)
        users = [owner, {"X-Argilla-Api-Key": second.json()["api_key"]}]
        server.new_desk = lambda task: ArgillaDesk(server.url, server.token, users, task).create()
        yield server
