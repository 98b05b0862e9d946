import pytest

from tests.support.redis_server import RedisServer
from tests.support.service import Service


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
