"""Proxy variables. The proxy is a mock, so no request leaves this machine."""

import os

import pytest

from aldaemon.config.sections import Connector
from aldaemon.errors import ConfigError
from aldaemon.tools.connecting import connect, describe
from aldaemon.tools.protocol import ToolError, Wanted
from tests.tools.mocks.server import MockServer

REMOTE = Connector(kind="doccano", url="http://tool.invalid", project=1)


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", "key-1")
    with MockServer() as server:
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LocalHost"])
@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("all_proxy", "socks5")])
def test_a_local_tool_is_reached_directly(
    mock_desk, proxy, monkeypatch, tmp_path, host, variable, scheme
):
    desk = mock_desk("doccano")
    monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.port}")
    connector = Connector(**desk.connector() | {"url": f"http://{host}:{desk.server.port}"})
    assert describe(connector, tmp_path).title == "Tickets"
    assert proxy.requests == []


def test_another_tool_is_reached_through_the_proxy(proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    with pytest.raises(ToolError):
        describe(REMOTE, tmp_path)
    assert [request.headers["Host"] for request in proxy.requests] == ["tool.invalid"]


def test_a_socks_proxy_is_explained_and_the_way_out_works(proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("ALL_PROXY", f"socks4://kim:secret@127.0.0.1:{proxy.port}")
    with pytest.raises(ConfigError, match=r"SOCKS.*add tool\.invalid to NO_PROXY") as rejection:
        connect(REMOTE, tmp_path, Wanted())
    assert "secret" not in str(rejection.value)
    monkeypatch.setenv("NO_PROXY", "tool.invalid")
    connect(REMOTE, tmp_path, Wanted()).close()


def test_a_local_tool_is_still_checked_against_ssl_cert_file(proxy, monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    local = Connector(kind="doccano", url=f"https://127.0.0.1:{proxy.port}", project=1)
    with pytest.raises(ConfigError, match="SSL_CERT_FILE"):
        connect(local, tmp_path, Wanted())
