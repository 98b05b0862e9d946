"""Leaving a Redis server that has become a replica, for the primary that now has its address."""

from functools import cache
from typing import Any

from redis import exceptions

_DEMOTION_WHILE_BLOCKED = "UNBLOCKED force unblock"


class _Following:
    """redis-py keeps a connection to a demoted server, and one that only reads never notices.

    So when any connection of this process notices, each connects anew before its next command.
    """

    demotions = 0
    _demotions_when_made = 0

    def _connect(self) -> Any:
        self._demotions_when_made = _Following.demotions
        return super()._connect()  # type: ignore[misc]

    def send_packed_command(self, *arguments: Any, **options: Any) -> None:
        if self._demotions_when_made != _Following.demotions:
            self.disconnect()  # type: ignore[attr-defined]
        super().send_packed_command(*arguments, **options)  # type: ignore[misc]

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)  # type: ignore[misc]
        except exceptions.ReadOnlyError:
            _Following.demotions += 1
            raise
        except exceptions.ResponseError as error:
            if not str(error).startswith(_DEMOTION_WHILE_BLOCKED):
                raise
            _Following.demotions += 1
            raise exceptions.ConnectionError(str(error)) from None  # the server hangs up


@cache
def following_failovers(connection_class: type) -> Any:
    return type(connection_class.__name__, (_Following, connection_class), {})
