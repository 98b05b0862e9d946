"""The failures that are not bugs, and how they are explained to the user."""

import sqlite3

from aldaemon.errors import AldaemonError

FAILURES = (AldaemonError, sqlite3.Error, OSError)


def explain(error: Exception) -> str:
    if isinstance(error, sqlite3.Error):
        return f"the ledger cannot be used: {error}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
