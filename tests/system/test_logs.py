"""The log's form, and that the manual lists just the events and fields that the source has."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LEVELS = {name: name for name in ("debug", "info", "warning", "error", "critical")}
LEVELS |= {"exception": "error", "log_after_commit": "info"}


def logged_events():
    found = {}
    for path in [*ROOT.glob("aldaemon/**/*.py"), *ROOT.glob("workers/**/*.py")]:
        if path == ROOT / "aldaemon/ledger/__init__.py":  # it only defines `log_after_commit`
            continue
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for call in filter(_is_log_call, ast.walk(tree)):
            assert isinstance(call.args[0], ast.Constant), f"{path}: name the event in the call"
            fields = {"exception"} if call.func.attr == "exception" else set()
            for keyword in call.keywords:
                fields |= {keyword.arg} if keyword.arg else _keys_of(keyword.value.id, tree)
            fields = {"exception" if name == "exc_info" else name for name in fields}
            found.setdefault((call.args[0].value, LEVELS[call.func.attr]), set()).update(fields)
    return found


def _is_log_call(node):
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
        return False
    is_logger = ast.unparse(node.func.value) in ("log", "structlog.get_logger()")
    return node.func.attr == "log_after_commit" or (is_logger and node.func.attr in LEVELS)


def _keys_of(name, tree):
    """The keys of `**name`, where it is a literal or a comprehension over literal keys."""
    (value,) = [
        node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
    ]
    keys = value.keys if isinstance(value, ast.Dict) else value.generators[0].iter.elts
    return {key.value for key in keys}


def documented_events():
    manual = (ROOT / "docs/reference/monitoring.md").read_text(encoding="utf-8")
    rows = re.findall(rf"^\| `(\w+)` \| ({'|'.join(LEVELS)}) \|(.*?)\|", manual, re.MULTILINE)
    return {(event, level): set(re.findall(r"`(\w+)`", fields)) for event, level, fields in rows}


def test_the_reference_lists_every_event_with_its_level_and_fields():
    documented = documented_events()

    # This one is made by a processor, and is seen at work below.
    assert documented.pop(("library_message", "warning")) == {"library", "message"}
    assert documented == logged_events()


SCRIPT = """
import logging, os, warnings
import numpy, structlog
from aldaemon.system.logs import configure_logs

configure_logs(project="p")
log = structlog.get_logger()
log.info("numbers", a=numpy.float32(0.5), b=numpy.int64(3), c=numpy.arange(2), d=numpy.True_,
         e=numpy.float64(0.25), nan=float("nan"), nested={"x": numpy.float32("inf")})
log.warning("text", cause="two\\nlines \\x1b[2J \\udcff", long="é" * 100_000)
warnings.warn("from a library", RuntimeWarning)
logging.getLogger("rq.worker").error("%s failed", "it")
logging.getLogger("httpx").info("a request with its address")
os.environ["JOURNAL_STREAM"] = "1:1"
log.info("elsewhere")
os.environ["JOURNAL_STREAM"] = "{0.st_dev}:{0.st_ino}".format(os.fstat(2))
for level in ("info", "warning", "error"):
    getattr(log, level)("journal")
1 / 0
"""


def test_every_line_is_json_and_the_journal_gets_priorities():
    environment = {key: value for key, value in os.environ.items() if key != "JOURNAL_STREAM"}
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, env=environment)

    lines = [re.fullmatch(r"(<\d>)?(.*)", line) for line in run.stderr.decode().splitlines()]
    entries = [json.loads(line[2], parse_constant=_refuse) for line in lines]
    assert [(line[1], entry["event"]) for line, entry in zip(lines, entries, strict=True)] == [
        *[(None, "numbers"), (None, "text"), (None, "library_message"), (None, "library_message")],
        *[(None, "elsewhere"), ("<6>", "journal"), ("<4>", "journal"), ("<3>", "journal")],
        ("<2>", "crashed"),
    ]
    numbers, text, warning, library, *_, crash = entries
    assert [numbers[key] for key in "abcde"] == [0.5, 3, [0, 1], True, 0.25]
    assert (numbers["nan"], numbers["nested"]) == (None, {"x": None})
    assert text["cause"].startswith("two\nlines")
    assert all(len(line[0].encode()) < 48 * 1024 for line in lines)
    assert "RuntimeWarning: from a library" in warning["message"]
    assert (library["library"], library["message"]) == ("rq.worker", "it failed")
    assert "ZeroDivisionError" in crash["exception"]
    assert all({"level", "timestamp", "project"} <= set(entry) for entry in entries)


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")
