"""The optional HTTP listener: metrics, a health check and the report. It only reads."""

import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

import msgspec
import structlog

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.reporting.metrics import Figure, exposition, status_figures
from aldaemon.reporting.report import CONTENT_POLICY, report_html
from aldaemon.reporting.status import STALLED_SECONDS, read_status
from aldaemon.service.http.access import Access
from aldaemon.system.failures import FAILURES, explain

log = structlog.get_logger()

_MOST_CONNECTIONS = 64
_CONNECTION_SECONDS = 10
# An answer is reused for this many times as long as it took, so readers cannot slow rounds.
_REUSE_FACTOR = 20
_TEXT = "text/plain; charset=utf-8"


class Response(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = _TEXT


class _Reused:
    def __init__(self, make: Callable[[], Any]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._value, self._good_until = None, 0.0

    def __call__(self) -> Any:
        with self._lock:
            if time.monotonic() >= self._good_until:
                spent = time.thread_time()
                self._value = self._make()
                spent = time.thread_time() - spent
                self._good_until = time.monotonic() + _REUSE_FACTOR * spent
            return self._value


class Site:
    """Health comes from the daemon's memory, so it is right even when the disk is not."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        problems: Mapping[str, str],
        silence: Callable[[], float],
    ) -> None:
        self._project, self._settings = project, settings
        self._problems, self._silence = problems, silence
        self._figures = _Reused(lambda: list(status_figures(read_status(project))))
        self._page = _Reused(lambda: report_html(project).encode())

    def faults(self) -> dict[str, str]:
        faults = dict(self._problems)
        if (silence := self._silence()) > STALLED_SECONDS:
            faults["daemon"] = f"the main loop has shown no life for {silence:.0f} s"
        return faults

    def health(self, *, with_causes: bool) -> Response:
        faults = self.faults()
        body = {"healthy": not faults, **({"problems": faults} if with_causes else {})}
        status = HTTPStatus.SERVICE_UNAVAILABLE if faults else HTTPStatus.OK
        return Response(status, msgspec.json.encode(body) + b"\n", "application/json")

    def metrics(self) -> Response:
        faults = self.faults()
        figures: list[Figure] = [
            ("healthy", "Whether the health check passes", not faults),
            ("loop_silence_seconds", "Time since the main loop showed life", self._silence()),
            ("problem", "A part that has a problem", ("part", dict.fromkeys(faults, 1))),
        ]
        # The series above matter most just when the ledger cannot be read.
        with suppress(*FAILURES):
            free = shutil.disk_usage(self._project.state).free
            figures.append(("disk_free_bytes", "Free space on the disk that holds state/", free))
            figures += self._figures()
        body = exposition(self._settings.name, self._settings.task, figures)
        return Response(HTTPStatus.OK, body, "text/plain; version=0.0.4; charset=utf-8")

    def report(self) -> Response:
        try:
            return Response(HTTPStatus.OK, self._page(), "text/html; charset=utf-8")
        except FAILURES as error:
            return Response(HTTPStatus.SERVICE_UNAVAILABLE, explain(error).encode(errors="replace"))


class _Handler(BaseHTTPRequestHandler):
    server: "_Server"
    timeout = _CONNECTION_SECONDS

    def do_GET(self) -> None:
        response = self._response()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", f"{CONTENT_POLICY}; frame-ancestors 'none'")
        if response.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", 'Basic realm="aldaemon"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def _response(self) -> Response:
        access, site, path = self.server.access, self.server.site, self.path.partition("?")[0]
        if access.token is None and not access.is_own_name(self.headers.get("Host", "localhost")):
            return Response(HTTPStatus.FORBIDDEN, b"Without a token, ask for localhost.\n")
        admitted = access.token is None or access.has_token(self.headers.get("Authorization", ""))
        if path == "/health":
            return site.health(with_causes=admitted)
        if not admitted:
            return Response(HTTPStatus.UNAUTHORIZED, b"Give the token, as bearer or password.\n")
        if path == "/metrics":
            return site.metrics()
        if path == "/":
            return site.report()
        return Response(HTTPStatus.NOT_FOUND, b"Try /, /metrics or /health.\n")

    def version_string(self) -> str:
        return "aldaemon"

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes would drown the log, and a request may hold a token."""


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, access: Access, site: Site) -> None:
        self.access, self.site, self.address_family = access, site, access.family
        self._open: dict[socket.socket, None] = {}
        super().__init__(access.address, _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        """Idle callers can neither use up the daemon's descriptors nor lock a scrape out."""
        for oldest in list(self._open)[: 1 - _MOST_CONNECTIONS]:
            self._open.pop(oldest, None)
            with suppress(OSError):
                oldest.shutdown(socket.SHUT_RDWR)
        self._open[request] = None
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._open.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # else the caller hung up
            log.exception("http_request_failed")


@contextmanager
def listening(
    project: Project, settings: Settings, problems: Mapping[str, str], silence: Callable[[], float]
) -> Iterator[None]:
    """Serve from threads. `problems` is read afresh for each request."""
    http, access = settings.http, Access.of(settings.http, project.root)
    try:
        server = _Server(access, Site(project, settings, problems, silence))
    except OSError as error:
        raise AldaemonError(
            f"cannot listen on {http.host} port {http.port}: {error.strerror}; "
            "change host or port under [http]"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
        log.info("http_listening", host=http.host, port=http.port, protected=bool(access.token))
        try:
            yield
        finally:
            server.shutdown()
