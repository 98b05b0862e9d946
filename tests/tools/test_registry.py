"""A tool is one folder and one line of the registry."""

import sys

import pytest

import aldaemon.tools
from aldaemon.config.loading import validated
from aldaemon.config.sections import Connector, Files
from aldaemon.config.tools import TOOLS, Tool
from aldaemon.errors import ConfigError
from aldaemon.service.intake import folder_inbox
from aldaemon.tools.connecting import describe
from aldaemon.tools.exports import export_format
from tests.support.desk import Desk

EXPORTS = """
from aldaemon.records import Annotation
from aldaemon.tools.exports import ExportFormat

class Reader:
    def __init__(self, source, options):
        pass

    def read(self, record):
        yield Annotation(record["ref"], label=record["verdict"], annotator="toy-box")

def recognises(record, cells):
    return "verdict" in record

FORMAT = ExportFormat(Reader, recognises, may_have_written=recognises)
"""
CLIENT = """
from aldaemon.tools.protocol import ToolProject

class Client:
    def __init__(self, connector, access, wanted):
        self.name = connector.project

    def open(self):
        return ToolProject("single-label", ["a", "b"], title=self.name, identity="1")

    def close(self):
        pass
"""


@pytest.fixture
def toy_tool(tmp_path, monkeypatch):
    folder = tmp_path / "tools" / "toy_box"
    folder.mkdir(parents=True)
    for name, source in {"__init__": "", "exports": EXPORTS, "client": CLIENT}.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.setattr(aldaemon.tools, "__path__", [*aldaemon.tools.__path__, str(folder.parent)])
    monkeypatch.setitem(TOOLS, "toy-box", Tool("Toy Box", "by name", ("verdict",)))
    yield
    export_format.cache_clear()
    for name in [name for name in sys.modules if name.startswith("aldaemon.tools.toy_box")]:
        del sys.modules[name]


@pytest.mark.parametrize("files", [{}, {"format": "toy-box"}])
def test_a_new_tools_export_is_detected_and_read(toy_tool, tmp_path, monkeypatch, files):
    monkeypatch.setattr(folder_inbox, "SETTLE_SECONDS", 0)
    items = [{"id": name, "text": f"Text of {name}."} for name in "xyz"]
    desk = Desk(tmp_path / "project", items, files=files)
    try:
        desk.write("toy.jsonl", [{"ref": "x", "verdict": "a"}, {"ref": "y", "verdict": "b"}])
        desk.send({"ref": "z", "verdict": "a"})

        assert desk.labels() == {"x": "a", "y": "b", "z": "a"}
        assert desk.rejected() == []
    finally:
        desk.close()


def test_a_new_tool_can_be_connected(toy_tool, tmp_path, monkeypatch):
    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", "token")
    connector = Connector(kind="toy-box", url="http://localhost:1", project="reviews")

    assert describe(connector, tmp_path).title == "reviews"


def test_an_unknown_tool_is_rejected_with_the_known_ones():
    connector = {"kind": "prodigy", "url": "http://localhost:1", "project": 1}
    with pytest.raises(ConfigError, match=r"kind: should be 'label-studio', .*, got 'prodigy'"):
        validated(Connector, connector, "test")
    with pytest.raises(ConfigError, match=r"format: should be 'aldaemon', .*, got 'toy-box'"):
        validated(Files, {"format": "toy-box"}, "test")
