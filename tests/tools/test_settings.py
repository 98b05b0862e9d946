import pytest

from aldaemon.config.loading import validated
from aldaemon.config.sections import Connector
from aldaemon.errors import AldaemonError, ConfigError
from aldaemon.tools.connecting import describe
from tests.tools.driver import Driver
from tests.tools.mocks.server import sample


def test_several_questions_need_a_setting(mock_desk, tmp_path):
    desk = mock_desk("argilla")
    desk.server.parts["questions"] = sample("argilla/api-questions.json")["items"]
    connector = Driver(desk, tmp_path).settings.connector
    with pytest.raises(AldaemonError, match=r"connector\.question"):
        describe(connector, tmp_path)
    assert describe(connector, tmp_path, "spans").labels == ["PER", "LOC", "ORG"]
    named = connector.model_copy(update={"question": "topics"})
    assert describe(named, tmp_path).task == "multi-label"


def test_where_the_token_comes_from(mock_desk, tmp_path, monkeypatch):
    desk = mock_desk("doccano")
    connector = Connector(**desk.connector())
    monkeypatch.delenv("ALDAEMON_TOOL_TOKEN", raising=False)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with pytest.raises(ConfigError, match="ALDAEMON_TOOL_TOKEN"):
        describe(connector, tmp_path)
    (tmp_path / "tool-token").write_text(f"\ufeff{desk.token}\r\n")
    assert describe(connector, tmp_path).title == "Tickets"
    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", "two\nlines")
    with pytest.raises(ConfigError, match="one word"):
        describe(connector, tmp_path)


@pytest.mark.parametrize(
    "url", ["localhost:8080", "ftp://host", "http://me:secret@host", "http://host:x", "http://["]
)
def test_a_bad_address_is_refused_without_being_shown(url):
    with pytest.raises(ConfigError, match="url") as caught:
        validated(Connector, {"kind": "doccano", "url": url, "project": 1}, "test")
    assert "secret" not in str(caught.value)
