"""The SQLite file: opening it, migrating it, and transactions."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from aldaemon.errors import AldaemonError
from aldaemon.identity import content_digest
from aldaemon.records import Item

Value = TypeVar("Value")

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_MOST_PARAMETERS = 4096
_ROWS_AT_ONCE = 128


class Database:
    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path = path
        self._after_commit: list[Callable[[], None]] = []
        self._is_new = not path.exists()
        self.can_write = writable
        try:
            self.connection = self.file = sqlite3.connect(
                f"{path.as_uri()}?{'mode=rwc' if writable else _reading_mode(path)}",
                uri=True,
                isolation_level=None,
                timeout=10,
            )
            with ExitStack() as unless_ready:
                unless_ready.callback(self.close)
                self._prepare(writable)
                unless_ready.pop_all()
        except sqlite3.OperationalError as error:
            raise AldaemonError(f"cannot open the ledger {path}: {error}") from None
        except sqlite3.Error as error:
            raise AldaemonError(
                f"the ledger {path} is damaged ({error}). Keep a copy of it, and restore a backup."
            ) from None

    def _prepare(self, writable: bool) -> None:
        version = self.value("PRAGMA user_version")
        if not (version or self._is_new):
            raise sqlite3.DatabaseError("it is empty")  # starting afresh would hide the loss
        if version > len(MIGRATIONS):
            raise AldaemonError(
                f"{self.path} has format {version}, from a newer aldaemon; this release reads "
                f"formats up to {len(MIGRATIONS)}. Upgrade aldaemon."
            )
        if writable:
            self.execute("PRAGMA journal_mode = WAL")
            self.execute("PRAGMA synchronous = FULL")
            self.execute("PRAGMA cache_size = -65536")  # KiB
            self.execute("PRAGMA journal_size_limit = 67108864")
            self._migrate(version)
            return
        self.execute("PRAGMA query_only = ON")
        self.execute("BEGIN")  # a reader sees one snapshot of the ledger until it closes
        if version < len(MIGRATIONS):
            # Only the daemon changes the file, so a reader migrates a temporary copy.
            self.connection, self.can_write = sqlite3.connect("", isolation_level=None), True
            version = self.file.execute("PRAGMA user_version").fetchone()[0]
            self.file.backup(self.connection)
            self._migrate(version)

    def _migrate(self, version: int) -> None:
        self.connection.create_function(
            "content_digest", 1, lambda body: content_digest(msgspec.json.decode(body, type=Item))
        )
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            self.connection.executescript(
                f"BEGIN IMMEDIATE;{script.read_text()}\n;PRAGMA user_version = {number};COMMIT"
            )

    def close(self) -> None:
        self.connection.close()
        self.file.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit durably on leaving, or roll back. A nested transaction joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            actions, self._after_commit = self._after_commit, []
            self.connection.rollback()
        for action in actions:
            action()

    def after_commit(self, action: Callable[[], None]) -> None:
        """Run this only if the open transaction commits. Use it for state in memory."""
        self._after_commit.append(action)

    def execute(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self.connection.executemany(sql, rows)

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        """Insert many rows with each statement, which halves the time."""
        if not rows:
            return
        one = f"({'?,' * (len(rows[0]) - 1)}?)"
        # OR FAIL spares a journal for each statement; the transaction rolls back anyway.
        start, whole = f"INSERT OR FAIL INTO {table} VALUES ", len(rows) - len(rows) % _ROWS_AT_ONCE
        groups = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, whole, _ROWS_AT_ONCE))
        if whole:
            flat = (list(chain.from_iterable(group)) for group in groups)
            self.execute_many(start + ",".join([one] * _ROWS_AT_ONCE), flat)
        self.execute_many(start + one, rows[whole:])

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.execute(sql, *parameters).fetchone()
        return row and row[0]

    def numbers(self, sql: str, *parameters: Any) -> list[int]:
        """One column of whole numbers named `n`, without a Python call for each."""
        array = self.value(f"SELECT json_group_array(n) FROM ({sql})", *parameters)
        return msgspec.json.decode(array, type=list[int])

    def among(self, sql: str, keys: Iterable[Any], *parameters: Any) -> Iterator[Any]:
        """Run a statement that ends in `IN` for these keys."""
        keys = list(keys)
        for start in range(0, len(keys), _MOST_PARAMETERS):
            part = keys[start : start + _MOST_PARAMETERS]
            # Padding to a power of two keeps the number of prepared statements small.
            part += part[-1:] * (
                min(1 << (len(part) - 1).bit_length(), _MOST_PARAMETERS) - len(part)
            )
            yield from self.execute(
                f"{sql} ({'?,' * (len(part) - 1)}?)", *parameters, *part
            ).fetchall()

    def fact(self, name: str, shape: type[Value]) -> Value | None:
        stored = self.value("SELECT value FROM facts WHERE name = ?", name)
        return None if stored is None else msgspec.json.decode(stored, type=shape)

    def set_fact(self, name: str, value: object) -> None:
        """A value of None deletes the fact."""
        if value is None:
            self.execute("DELETE FROM facts WHERE name = ?", name)
        else:
            self.execute("REPLACE INTO facts VALUES (?, ?)", name, msgspec.json.encode(value))


class Tables:
    """The queries on one part of the ledger."""

    def __init__(self, database: Database) -> None:
        self._db = database


def _reading_mode(path: Path) -> str:
    """SQLite reads by making files beside the ledger, which a read-only copy does not allow."""
    is_copy = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return "immutable=1" if is_copy else "mode=rw"
