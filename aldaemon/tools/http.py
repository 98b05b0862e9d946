"""Calls a tool's API, and turns every failure into an error that the user can act on."""

import ipaddress
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import httpx
import msgspec
from msgspec import Struct

from aldaemon.config.secrets import find_secret
from aldaemon.config.sections import Connector
from aldaemon.errors import ConfigError
from aldaemon.tools.protocol import (
    Access,
    NotFound,
    RateLimited,
    RejectedRecord,
    ToolError,
    TransientToolError,
)

T = TypeVar("T")
Query: TypeAlias = Mapping[str, str | int] | None

_LONGEST_WAIT_SECONDS = 3600
_NEVER_ARRIVED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Page(Struct, Generic[T]):
    items: list[T]
    total: int = 0


class Unauthorised(ToolError):
    """The token is wrong or has expired."""


def find_token(connector: Connector, root: Path) -> str:
    file = root / connector.token_file if connector.token_file else None
    token = find_secret(variable=connector.token_env, credential="tool-token", file=file)
    if token is None:
        raise ConfigError(
            f"connector.token_file: {file} is empty"
            if file
            else (
                f"no token was found for {connector.kind}; set ${connector.token_env}, "
                "connector.token_file or the systemd credential tool-token"
            )
        )
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise ConfigError(f"the token for {connector.kind} should be one word of ASCII characters")
    return token


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _client_for(connector: Connector) -> httpx.Client:
    """A proxy would get a local tool's token, and could not reach the tool anyway."""
    host = urlsplit(connector.url).hostname or ""
    try:
        # Given a transport, httpx ignores the proxy variables. It still reads SSL_CERT_FILE.
        direct = httpx.HTTPTransport() if _is_local(host) or proxy_bypass(host) else None
        return httpx.Client(
            transport=direct, timeout=connector.timeout_seconds, follow_redirects=False
        )
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE should name a file of certificates: {error}") from None
    except (ImportError, ValueError, httpx.InvalidURL):  # They may quote the proxy's password.
        raise ConfigError(
            "ALL_PROXY, HTTPS_PROXY or HTTP_PROXY names a SOCKS proxy, or one that cannot be used: "
            f"add {host} to NO_PROXY, name an http:// proxy, or for socks5:// install httpx[socks]"
        ) from None


class Api:
    """Requests go to the configured address alone: redirects and links are never followed."""

    def __init__(self, name: str, connector: Connector, access: Access) -> None:
        self._name = name
        self._url = connector.url
        self._token, self._pause = access.token, access.pause
        self.headers: dict[str, str] = {}
        self._client = _client_for(connector)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, shape: type[T], **query: str | int) -> T:
        return self.call("GET", path, shape, query=query)

    def find(self, path: str, shape: type[T]) -> T | None:
        """Return None for a 404, which alone proves a deletion: pages shift as people work."""
        with suppress(NotFound):
            return self.get(path, shape)
        return None

    def pages(self, path: str, shape: type[Page[T]], **query: str | int) -> Iterator[T]:
        """Yield everything in a list that is paged by `offset`."""
        offset = 0
        while True:
            page = self.get(path, shape, **query, offset=offset)
            yield from page.items
            offset += len(page.items)
            if offset >= page.total or not page.items:
                return

    def call(
        self, method: str, path: str, shape: type[T], body: object = None, query: Query = None
    ) -> T:
        content = self.request(method, path, body, query)
        try:
            return msgspec.json.decode(content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ToolError(
                f"the answer from {self._url}{path} is not what {self._name} gives ({error}); "
                "check connector.url and connector.kind",
                in_doubt=True,
            ) from None

    def request(self, method: str, path: str, body: object = None, query: Query = None) -> bytes:
        failures = 0
        while True:
            try:
                return self.request_once(method, path, body, query)
            except TransientToolError as error:
                repeatable = method == "GET" or isinstance(error, RateLimited)
                if not (repeatable and self._pause and self._pause(error, failures)):
                    raise
                failures += 1

    def request_once(
        self, method: str, path: str, body: object = None, query: Query = None
    ) -> bytes:
        headers = {"Accept": "application/json", "Content-Type": "application/json"} | self.headers
        content = None if body is None else msgspec.json.encode(body)
        try:
            response = self._client.request(
                method, self._url + path, content=content, params=query or None, headers=headers
            )
        except _NEVER_ARRIVED as error:
            raise TransientToolError(f"cannot reach {self._name} at {self._url}: {error}") from None
        except httpx.TimeoutException:
            message = f"{self._name} did not answer within connector.timeout_seconds"
            raise TransientToolError(message, in_doubt=True) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            message = f"the connection to {self._name} broke ({type(error).__name__})"
            raise TransientToolError(message, in_doubt=True) from None
        if not response.is_success:
            raise self._failure(response, path)
        return response.content

    def _failure(self, response: httpx.Response, path: str) -> ToolError:
        status, name = response.status_code, self._name
        if status < 400:
            return ToolError(
                f"{self._url} redirects elsewhere ({status}), and the token is not sent on; set "
                "connector.url to the address that a browser ends up at"
            )
        if status == 401:
            return Unauthorised(f"{name} refused the token: {self._detail(response)}")
        if status == 403:
            return ToolError(f"{name} refused the token for {path}: {self._detail(response)}")
        if status == 404:
            return NotFound(f"{self._url}{path} is not there; check connector.url and .project")
        if status == 429:
            return RateLimited(f"{name} is limiting our requests", wait=_retry_after(response))
        if status in (400, 409, 413, 422):
            return RejectedRecord(f"{name} refused a request ({status}): {self._detail(response)}")
        return TransientToolError(
            f"{name} answered {status} {response.reason_phrase} to {path}",
            wait=_retry_after(response),
            in_doubt=status in (502, 504),  # A proxy gave up, but the tool may still act.
        )

    def _detail(self, response: httpx.Response) -> str:
        try:
            body: Any = response.json()
        except (ValueError, RecursionError):
            return response.reason_phrase
        if isinstance(body, dict):
            body = body.get("validation_errors") or body.get("detail") or body
        detail = str(body)
        for secret in (self._token, *(value.split()[-1] for value in self.headers.values())):
            detail = detail.replace(secret, "***")
        return "".join(char if char.isprintable() else " " for char in detail[:300])


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0").strip()
    try:
        if value.isdecimal():
            return min(int(value), _LONGEST_WAIT_SECONDS)
        return min(parsedate_to_datetime(value).timestamp() - time.time(), _LONGEST_WAIT_SECONDS)
    except ValueError:
        return 0
