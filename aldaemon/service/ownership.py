"""Tying the streams on Redis to one project, since two projects may have one name."""

from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

import msgspec
from redis import Redis, ResponseError

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from aldaemon.system.failures import FAILURES
from aldaemon.transport.connection import configured_url
from aldaemon.transport.keys import Keys, Owner

_EVENTS_COMPARED = 100


class Ownership:
    """A key beside the streams holds the identity of the ledger that they belong to."""

    def __init__(
        self, redis: Redis, project: Project, settings: Settings, ledger: Ledger | None
    ) -> None:
        self._redis: Any = redis
        self._project, self._settings, self._ledger = project, settings, ledger
        self._keys = Keys(settings.name)
        self._ours = Owner(_identity(ledger), project.root.as_uri())

    def check(self) -> None:
        """Refuse streams that another project has used. This changes nothing."""
        if self._redis.pubsub_numsub(self._keys.workers)[0][1]:
            raise AldaemonError(
                f'another daemon is serving a project named "{self._settings.name}" on this Redis '
                "server; stop it, or give this project another name"
            )
        if mark := self._redis.get(self._keys.owner):
            self._check_mark(Owner.read(mark))
        elif self._holds_foreign_events():
            raise self._refusal("hold the events of another project")

    def claim(self) -> None:
        self.check()
        # A full server accepts no write until the daemon has read its stream. `keep` tries again.
        with suppress(ResponseError):
            self.keep()
            self._redis.set(self._keys.owner, msgspec.json.encode(self._ours))  # it may have moved

    def keep(self) -> None:
        """Put the mark back after a flush, unless another project has come first."""
        ours = msgspec.json.encode(self._ours)
        if mark := self._redis.set(self._keys.owner, ours, nx=True, get=True):
            self._check_mark(Owner.read(mark))

    def _check_mark(self, owner: Owner) -> None:
        is_elsewhere = owner.address != self._ours.address
        if owner.identity != self._ours.identity:
            where = f"in {owner.folder}" if is_elsewhere else "whose state/ was in this folder"
            raise self._refusal(f"belong to another project, {where}")
        # A project's own server is copied with its folder, so a copy shares nothing.
        if is_elsewhere and configured_url(self._settings) and self._also_lives_in(owner.folder):
            raise AldaemonError(
                f"this is a copy of the project in {owner.folder}, and the two would take each "
                "other's answers from Redis. To run both, give this one another name in "
                "aldaemon.toml. If it replaces the other, move the other folder aside."
            )

    def _also_lives_in(self, folder: Path) -> bool:
        other = Project(folder)
        with suppress(*FAILURES):
            if not other.ledger.samefile(self._project.ledger):
                with Ledger(other.ledger) as ledger:
                    same_name = ledger.facts.name == self._settings.name
                    return same_name and _identity(ledger) == self._ours.identity
        return False

    def _holds_foreign_events(self) -> bool:
        """Streams that an earlier release left have no owner key, so their events are compared."""
        if self._redis.type(self._keys.events) != b"stream":
            return False
        entries = self._redis.xrevrange(self._keys.events, count=_EVENTS_COMPARED)
        ledger = self._ledger
        if ledger is None or not ledger.events.last_seq():
            return bool(entries)
        payloads = {
            int(id_.partition(b"-")[0]): fields.get(b"json", b"") for id_, fields in entries
        }
        shared = [
            event.is_in(payloads[event.seq])
            for event in ledger.events.after(min(payloads, default=1) - 1, _EVENTS_COMPARED)
            if event.seq in payloads and event.seq <= ledger.events.delivered("stream")
        ]
        if shared and not any(shared):
            return True
        # Events past ours may be our own, from before a restore. Their items are then ours too.
        later = (payload for seq, payload in payloads.items() if seq > ledger.events.last_seq())
        return any(_sends_other_content(payload, ledger) for payload in later)

    def _refusal(self, fact: str) -> AldaemonError:
        keys, name = self._keys, self._settings.name
        if configured_url(self._settings):
            names = " ".join(map(quote, keys.lasting))
            way_out = (
                "Give this project another name in aldaemon.toml, or another Redis server. If "
                f"the other is gone for good, delete its keys with redis-cli: DEL {names}"
            )
        else:
            way_out = f"Restore its ledger, or move {self._project.redis} aside"
        waiting = 0
        if self._redis.type(keys.annotations) == b"stream":
            waiting = self._redis.xlen(keys.annotations)
        loss = f" (that drops its unread answers; entries waiting: {waiting:,})" if waiting else ""
        return AldaemonError(f'the Redis streams named "{name}" {fact}. {way_out}{loss}.')


def _identity(ledger: Ledger | None) -> str:
    return (ledger.facts.identity if ledger else None) or ""


class _Sent(msgspec.Struct):
    items: list[dict[str, Any]] = []


def _sends_other_content(payload: bytes, ledger: Ledger) -> bool:
    """Whether a batch gave one of our ids to something that is not our item."""
    try:
        records = msgspec.json.decode(payload, type=_Sent).items
    except msgspec.DecodeError:
        return True
    sent = {str(record.get("id")): record for record in records}
    encode = msgspec.json.encode
    return any(
        encode(sent[item_id].get(field)) != encode(value)
        for item_id, stored in ledger.items.by_id(sent).items()
        for field, value in stored.item.content().items()
    )
