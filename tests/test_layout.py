"""The rules of docs/architecture.md that `lint-imports` cannot express."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "aldaemon"


def modules_with(pattern):
    paths = PACKAGE.rglob("*.py")
    found = (path for path in paths if re.search(pattern, path.read_text(encoding="utf-8")))
    return {str(path.relative_to(PACKAGE)) for path in found}


def test_one_module_writes_the_projects_state():
    assert modules_with(r"\.save_state\(") == {"service/state.py"}


def test_only_the_ledger_holds_sql_or_its_connection():
    using = modules_with(r"\b(SELECT|PRAGMA|INSERT INTO|DELETE FROM) |\._db\b|sqlite3\.connect")
    using.remove("encoders/cache.py")  # the simulator's embeddings, in a file of their own

    assert {module.partition("/")[0] for module in using} == {"ledger"}


def test_nothing_outside_a_tools_folder_imports_from_it():
    tools = [path.parent.name for path in PACKAGE.glob("tools/*/__init__.py")]
    assert "doccano" in tools

    for name in tools:
        importing = modules_with(rf"aldaemon\.tools(\.| import .*\b){name}\b")
        assert [one for one in importing if not one.startswith(f"tools/{name}/")] == []


def test_the_architecture_page_names_every_folder_and_only_real_files():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+\.py|[\w/]+/)`", page))
    in_a_project = {"labelled/", "batches/", "state/artifacts/"}

    for name in named - in_a_project:
        assert (PACKAGE / name).exists() or (ROOT / name).exists(), name
    assert {f"{path.parent.name}/" for path in PACKAGE.glob("*/__init__.py")} <= named
