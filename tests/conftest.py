import pytest

from tests.support.desk import Desk
from tests.support.redis_server import RedisServer
from tests.support.service import Service


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and parallel runs need each test's name to be the same."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture
def make_service(tmp_path):
    """make_service(items, **settings) writes a project; `.start()` runs its daemon."""
    services = []

    def make(items, **settings):
        services.append(Service(tmp_path / f"project-{len(services)}", items, **settings))
        return services[-1]

    yield make
    for service in services:
        service.stop()


@pytest.fixture
def make_redis():
    """make_redis(*options) starts a server, which is durable unless options are given."""
    servers = []

    def make(*options):
        servers.append(RedisServer(*options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def make_desk(tmp_path):
    """make_desk(items, **settings) is a project's intake alone, in this process."""
    desks = []

    def make(items, **settings):
        desks.append(Desk(tmp_path / f"desk-{len(desks)}", items, **settings))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()
