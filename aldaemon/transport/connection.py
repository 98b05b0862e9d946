"""Finding a project's Redis server and connecting to it."""

import os
import tempfile
from hashlib import blake2b
from pathlib import Path
from urllib.parse import quote, urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from aldaemon.config.project import Project
from aldaemon.config.secrets import find_secret
from aldaemon.config.settings import Settings
from aldaemon.errors import ConfigError
from aldaemon.transport.failover import following_failovers

URL_VARIABLE = "ALDAEMON_REDIS_URL"
_LONGEST_SOCKET_PATH = 100


def configured_url(settings: Settings) -> str | None:
    return settings.redis.url or find_secret(variable=URL_VARIABLE, credential="redis-url")


def private_socket(project: Project) -> Path:
    socket = project.state / "redis" / "redis.sock"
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
