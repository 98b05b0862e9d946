"""The single values that the ledger holds, each with its type and the name it is stored under."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from aldaemon.ledger.database import Tables

Value = TypeVar("Value")


class PinnedEncoder(Struct):
    asked: str  # a fingerprint of the settings that named it
    # For several encoders, these are tables by name.
    revision: str | dict[str, str]
    files: list[str] | dict[str, list[str]]


class FittedSpace(Struct):
    """All that is needed to fit the same feature space again."""

    settings: str
    rows: int
    largest_shard: int


class PoolRow(Struct):
    line: int
    id: str


class _Fact(Generic[Value]):
    """Reads as None until it is set. Setting it to None deletes it."""

    def __init__(self, stored_as: str, shape: type[Value]) -> None:
        self._name, self._shape = stored_as, shape

    def __get__(self, facts: "Facts", _: object) -> Value | None:
        return facts._db.fact(self._name, self._shape)

    def __set__(self, facts: "Facts", value: Value | None) -> None:
        facts._db.set_fact(self._name, value)


class Facts(Tables):
    identity = _Fact("identity", str)  # random, and shared by the project's backups
    name = _Fact("name", str)
    task = _Fact("task", str)

    # The settings of the last start, and fingerprints of those that confidence depends on.
    recipe = _Fact("recipe", dict[str, Any])
    setting_fingerprints = _Fact("basis", dict[str, str])
    # What the settings left open when the project first ran, so that an upgrade cannot change it.
    defaults = _Fact("defaults", dict[str, Any])
    built_in_values = _Fact("built_in", dict[str, Any])
    encoder = _Fact("encoder", PinnedEncoder)
    languages = _Fact("languages", dict[str, float])  # of the pool, when they were first needed
    chosen_encoders = _Fact("chosen_encoders", dict[str, list[str]])  # the defaults, by task
    feature_space = _Fact("space", FittedSpace)

    # Fingerprints of the pool file that was last read, and of the settings it was read with.
    pool_version = _Fact("pool_file", str)
    pool_read_as = _Fact("pool_read_as", str)
    unfinished_pool_row = _Fact("unfinished_pool_row", PoolRow)
    confidence_file = _Fact("confidence_file", str)
    rows_drawn_from = _Fact("drawn_from_rows", int)  # the pool's size at the last confidence draw

    last_arrival = _Fact("last_arrival", float)  # when an annotation was last stored
    last_request = _Fact("last_request", str)  # the file of the last command that was carried out
