"""The ledger's format number: migrations, and the refusal of what is newer."""

import sqlite3
from contextlib import closing

import pytest

from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger, database
from tests.support.service import command
from tests.support.texts import corpus

FORMAT = len(database.MIGRATIONS)
GOOD = """
    ALTER TABLE annotations ADD COLUMN note TEXT;
    UPDATE annotations SET note = 'moved';
    -- A migration may end in a comment."""
FAILING = "CREATE TABLE half (n); DELETE FROM annotations; INSERT INTO absent VALUES (1);"


@pytest.fixture
def desk(make_desk):
    desk = make_desk(corpus(4)[0])
    desk.send({"id": "item-0", "label": "bug"})
    desk.close()
    return desk


@pytest.fixture
def next_release(monkeypatch, tmp_path):
    def with_migrations(*scripts):
        paths = [tmp_path / f"migration-{number}.sql" for number in range(len(scripts))]
        for path, script in zip(paths, scripts, strict=True):
            path.write_text(script)
        monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS[:FORMAT], *paths])

    return with_migrations


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0], list(connection.iterdump())


def fail_to_migrate(path):
    with pytest.raises(AldaemonError, match="no such table: absent"):
        Ledger(path, writable=True)


def test_a_newer_format_is_refused_and_left_as_it_is(desk, tmp_path):
    with closing(sqlite3.connect(desk.project.ledger)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = desk.project.ledger.read_bytes()

    assert "from a newer aldaemon" in desk.files.refusal()
    for words in (["status"], ["export"], ["backup", tmp_path / "copy"]):
        result = command(words[0], desk.project.root, *words[1:])
        assert result.exit_code == 1
        assert f"has format {FORMAT + 1}" in result.stderr
    assert desk.project.ledger.read_bytes() == before


def test_only_the_daemon_migrates_and_only_once(desk, next_release):
    next_release(GOOD)
    before = contents(desk.project.ledger)
    with Ledger(desk.project.ledger) as reader:
        assert reader._db.value("SELECT note FROM annotations") == "moved"
    assert contents(desk.project.ledger) == before

    desk.open()
    desk.restart()

    assert desk.labels() == {"item-0": "bug"}
    assert desk.ledger._db.value("SELECT note FROM annotations") == "moved"
    assert contents(desk.project.ledger)[0] == FORMAT + 1
    assert desk.files.export() == {"item-0": "bug"}


def test_a_migration_that_fails_half_way_changes_nothing(desk, next_release):
    before = contents(desk.project.ledger)
    next_release(FAILING)
    fail_to_migrate(desk.project.ledger)
    assert contents(desk.project.ledger) == before

    next_release()
    desk.open()
    assert desk.labels() == {"item-0": "bug"}


def test_migrations_go_on_from_the_last_that_succeeded(desk, next_release):
    next_release(GOOD, FAILING)
    fail_to_migrate(desk.project.ledger)
    assert contents(desk.project.ledger)[0] == FORMAT + 1

    next_release(GOOD, "CREATE TABLE half (n);")
    desk.open()
    assert (contents(desk.project.ledger)[0], desk.labels()) == (FORMAT + 2, {"item-0": "bug"})
