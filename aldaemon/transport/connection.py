"""Finding a project's Redis server, connecting to it, and checking that it can hold labels."""

import os
import tempfile
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from redis import Redis, RedisError, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from aldaemon.config.project import Project
from aldaemon.config.secrets import find_secret
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError, ConfigError

URL_VARIABLE = "ALDAEMON_REDIS_URL"
_LONGEST_SOCKET_PATH = 100
_DEMOTION_WHILE_BLOCKED = "UNBLOCKED force unblock"
OLDEST_MAJOR_VERSION = 7


def configured_url(settings: Settings) -> str | None:
    return settings.redis.url or find_secret(variable=URL_VARIABLE, credential="redis-url")


def private_socket(project: Project) -> Path:
    socket = project.redis / "redis.sock"
    if len(bytes(socket)) <= _LONGEST_SOCKET_PATH:
        return socket
    name = blake2b(bytes(project.root), digest_size=8).hexdigest()
    for folder in (tempfile.gettempdir(), "/tmp"):
        socket = Path(folder, f"aldaemon-{os.getuid()}-{name}", "redis.sock")
        if len(bytes(socket)) <= _LONGEST_SOCKET_PATH and os.access(folder, os.W_OK):
            return socket
    raise ConfigError(
        f"the path of Redis's socket may have {_LONGEST_SOCKET_PATH} bytes, which is too few for "
        f"one in {project.root} or {tempfile.gettempdir()}, and /tmp cannot be written to. Set "
        "TMPDIR to a folder with a shorter path, or move the project to one."
    )


def redis_url(project: Project, settings: Settings) -> str:
    return configured_url(settings) or f"unix://{quote(str(private_socket(project)))}"


def connect(url: str, timeout: float = 3) -> Redis:
    """A client that gives up quickly and never retries, since a retry may repeat a write."""
    try:
        redis = Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise ConfigError(
            "redis.url should look like redis://HOST:PORT/0, rediss://HOST:PORT/0 or unix:///PATH; "
            "percent-encode any special characters in a password"
        ) from None
    pool = redis.connection_pool
    pool.connection_class = following_failovers(pool.connection_class)
    return redis


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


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
