"""The tool projects that have given answers. Each has sources of its own, one for each item."""

from collections.abc import Iterable
from typing import NamedTuple

from aldaemon.ledger.database import Database

_FIRST_PREFIX = "tool:"


class Sourcing(NamedTuple):
    prefix: str  # of its sources, before the item's id
    has_moved: bool  # it was last heard from at another address


def enter_connection(db: Database, name: str, address: str, noted: Iterable[str]) -> Sourcing:
    """`noted` are the items that the connection remembers to have had answers for."""
    addresses = db.fact("connections", dict[str, str]) or {}
    if not addresses:
        _adopt_sources(db, noted)
    before = addresses.get(name)
    if before != address:
        addresses[name] = address
        db.set_fact("connections", addresses)
    number = list(addresses).index(name) + 1
    prefix = _FIRST_PREFIX if number == 1 else f"tool-{number}:"
    return Sourcing(prefix, before not in (None, address))


def _adopt_sources(db: Database, noted: Iterable[str]) -> None:
    """An older ledger has one set of sources for all its tools, which goes to the first connection.

    What another tool said is not this one's to take back. Its labels stay.
    """
    sql = "SELECT DISTINCT source FROM seen WHERE source >= ?1 AND source < ?1 || x'ff'"
    sources = {source for (source,) in db.execute(sql, _FIRST_PREFIX)}
    others = sources.difference(_FIRST_PREFIX + item for item in noted)
    db.execute_many("DELETE FROM seen WHERE source = ?", zip(others))
