"""What `-o` may replace, and what the new file keeps of the old one."""

import os

import pytest

from tests.support.service import command

ITEMS = [{"id": "a", "text": "it crashes"}, {"id": "b", "text": "refund me"}]
NEEDED = (
    *("state/ledger.sqlite3", "aldaemon.toml", "pool.jsonl", "held.jsonl", "token"),
    *("labelled/ana/monday.jsonl", "batches/batch-000001.jsonl"),
)


@pytest.fixture
def root(make_desk):
    desk = make_desk(ITEMS)
    desk.send({"id": "a", "label": "bug"})
    desk.files.configure(confidence_set="held.jsonl", http={"token_file": "token"})
    for name in NEEDED[3:]:
        (path := desk.project.root / name).parent.mkdir(exist_ok=True)
        path.write_text('{"id": "b", "label": "billing"}\n')
    return desk.project.root


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
@pytest.mark.parametrize("name", ["export", "report"])
def test_a_replaced_file_keeps_its_mode(root, tmp_path, name, mode):
    (out := tmp_path / "out").touch()
    out.chmod(mode)
    os.utime(out, (0, 0))

    assert command(name, root, "-o", out).exit_code == 0

    assert (out.stat().st_mode & 0o777, "bug" in out.read_text()) == (mode, True)
    assert out.stat().st_mtime


@pytest.mark.parametrize("name", NEEDED)
def test_no_spelling_of_a_needed_file_is_written_over(root, make_desk, tmp_path, name):
    other = make_desk(ITEMS).project.root
    before = (needed := root / name).read_bytes()
    (link := tmp_path / "link").symlink_to(needed)
    (twin := tmp_path / "twin").hardlink_to(needed)
    (door := tmp_path / "door").symlink_to(needed.parent)
    spellings = [needed, link, door / needed.name, root / "state" / ".." / name]

    for project, path in [(root, twin), *((p, path) for p in (root, other) for path in spellings)]:
        for words in (("export", project, "--format", "jsonl"), ("report", project)):
            result = command(*words, "-o", path)
            assert (result.exit_code, "was not written" in result.stderr) == (1, True), path
    assert "was not written" in command("simulate", "--record", link).stderr

    assert needed.read_bytes() == before


def test_a_new_file_may_go_in_labelled_but_not_in_state(root):
    assert command("export", root, "-o", root / "labelled" / "recovered.jsonl").exit_code == 0
    assert "state/" in command("export", root, "-o", root / "state" / "new.jsonl").stderr
    assert not (root / "state" / "new.jsonl").exists()


def test_the_pool_is_safe_outside_the_project_and_while_the_settings_are_broken(root, tmp_path):
    pool = (root / "pool.jsonl").rename(tmp_path / "pool.jsonl")
    config = root / "aldaemon.toml"
    config.write_text(config.read_text().replace('"pool.jsonl"', '"../pool.jsonl"'))
    assert "`pool`" in command("export", root, "-o", pool).stderr

    config.write_text(config.read_text() + "\noops")
    assert "cannot be read" in command("export", root, "-o", pool).stderr
    assert command("export", root, "-o", tmp_path / "rescued.jsonl").exit_code == 0
    assert "refund me" in pool.read_text()
