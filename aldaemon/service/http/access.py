"""Where the HTTP server listens, and who may use it."""

import hmac
import ipaddress
import os
import socket
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

from aldaemon.config.secrets import find_secret
from aldaemon.config.sections import Http
from aldaemon.errors import AldaemonError, ConfigError, short_repr

_MIN_TOKEN_LENGTH = 16


class Access:
    def __init__(self, http: Http, root: Path) -> None:
        """Raises ConfigError for settings that would leave the project open to the network."""
        try:
            found = socket.getaddrinfo(http.host, http.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise ConfigError(
                f'http.host should be an address such as "127.0.0.1", got {short_repr(http.host)}'
            ) from None
        family, *_, address = found[0]
        self.family, self.address, self.port = family, address, http.port
        self.host, self.token = http.host, _find_token(http, root)
        if self.token is None and not _is_loopback(str(address[0])):
            raise ConfigError(
                f"other machines can reach http.host {short_repr(http.host)}, so it needs a token: "
                f"set ${http.token_env}, http.token_file or the systemd credential http-token"
            )

    def listen(self) -> socket.socket:
        both = self.family == socket.AF_INET6 and socket.has_dualstack_ipv6()
        try:
            return socket.create_server(self.address, family=self.family, dualstack_ipv6=both)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise AldaemonError(
                f"cannot listen on {self.host} port {self.port}: {cause}; "
                "change http.host or http.port"
            ) from None

    def allows_host(self, host_header: str) -> bool:
        """Without a token, only this machine's names are allowed. That prevents DNS rebinding."""
        if self.token is not None:
            return True
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
        except ValueError:
            return False
        return name in ("localhost", self.host.lower()) or _is_loopback(name)

    def accepts(self, authorization: str) -> bool:
        """The token may come as a bearer token or, from a browser, as any user's password."""
        if self.token is None:
            return True
        scheme, _, credentials = authorization.strip().partition(" ")
        given = credentials.strip().encode("latin-1", errors="replace")
        if scheme.lower() == "basic":
            try:
                given = b64decode(given, validate=True).partition(b":")[2]
            except ValueError:
                return False
        elif scheme.lower() != "bearer":
            return False
        return hmac.compare_digest(given, self.token)


def _find_token(http: Http, root: Path) -> bytes | None:
    file = root / http.token_file if http.token_file else None
    token = find_secret(variable=http.token_env, credential="http-token", file=file)
    if token is None:
        if file:
            raise ConfigError(f"http.token_file: {file} is empty")
        return None
    if len(token) < _MIN_TOKEN_LENGTH or not all("!" <= character <= "~" for character in token):
        raise ConfigError(
            f"the HTTP token should be one word of {_MIN_TOKEN_LENGTH} or more ASCII characters; "
            "make one with `openssl rand -hex 24`"
        )
    return token.encode()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
