"""Errors that a user can fix. The command line shows their message and no traceback."""

import reprlib

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


class AldaemonError(Exception):
    """Base of every error whose message is written for the user."""


class ConfigError(AldaemonError):
    """A setting is missing, unknown or out of range."""


class BadRecord(AldaemonError):
    """One record cannot be used. The records around it still can."""


class DamagedArtifact(AldaemonError):
    """A stored file is missing or fails its checksum."""


def short_repr(value: object) -> str:
    """Quote a user's value for a message, cut to a readable length."""
    return _short.repr(value)
