"""Whether a configured Redis server can be trusted with labels."""

from typing import Any

from redis import Redis, RedisError

from aldaemon.config import Settings
from aldaemon.errors import AldaemonError
from aldaemon.keys import Keys
from aldaemon.redis_access import without_secrets

OLDEST_MAJOR_VERSION = 7


def check_server(redis: Redis, url: str, settings: Settings) -> list[str]:
    """Returns the risks that `accept_data_loss` lets through."""
    where = f"the Redis server at {without_secrets(url)}"
    try:
        # INFO, since hosted servers often forbid CONFIG.
        info: Any = redis.info()
    except RedisError as error:
        raise AldaemonError(f"cannot use {where}: {error}") from None
    version = str(info.get("redis_version", "0"))
    if int(version.partition(".")[0]) < OLDEST_MAJOR_VERSION:
        raise AldaemonError(f"{where} is version {version}; aldaemon needs 7.0 or later")
    faults = []
    if (policy := info.get("maxmemory_policy", "noeviction")).startswith("allkeys"):
        faults.append(f"may evict annotations (set `maxmemory-policy noeviction`; it has {policy})")
    if not info.get("aof_enabled"):
        faults.append("would lose annotations in a crash (set `appendonly yes`)")
    if faults and not settings.redis.accept_data_loss:
        raise AldaemonError(
            f"{where} {', and '.join(faults)}. To use it as it is, set accept_data_loss = true "
            "under [redis] in aldaemon.toml."
        )
    return faults


def check_name_is_free(redis: Redis, settings: Settings) -> None:
    """Two daemons with one name would take each other's annotations."""
    listeners: Any = redis.pubsub_numsub(Keys(settings.name).workers)
    if listeners[0][1]:
        raise AldaemonError(
            f'another daemon is serving a project named "{settings.name}" on this Redis server; '
            "stop it, or give this project another name"
        )
