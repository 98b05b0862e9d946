"""Whether a configured Redis server can be trusted with labels."""

from typing import Any

from redis import Redis, RedisError

from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.transport.connection import without_secrets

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
    if info.get("cluster_enabled"):
        raise AldaemonError(
            f"{where} is part of a cluster, where a job's keys cannot be written together; use a "
            "server with `cluster-enabled no`"
        )
    if info.get("role", "master") != "master":
        raise AldaemonError(f"{where} is a replica; use the address of its primary")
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
