"""Runs the HTTP server in a thread of the daemon."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import structlog
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.reporting.report import CONTENT_POLICY
from aldaemon.service.http.access import Access
from aldaemon.service.http.routes import Site

log = structlog.get_logger()

_MAX_CONNECTIONS = 64
_REQUEST_SECONDS = 10
_SHUTDOWN_SECONDS = 1
_HEADERS = {
    "Server": "aldaemon",
    "Connection": "close",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
}


class _Connection(H11Protocol):
    """Keeps idle callers from using up the daemon's file descriptors or locking a scrape out.

    uvicorn waits for ever for a first request, and its own limit refuses the newest caller.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.opened = time.monotonic()
        others = [other for other in self.connections if isinstance(other, _Connection)]
        for oldest in sorted(others, key=lambda other: other.opened)[: 1 - _MAX_CONNECTIONS]:
            oldest.transport.abort()
        super().connection_made(transport)
        self.loop.call_later(_REQUEST_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None:
            self.transport.abort()


@contextmanager
def listening(
    project: Project, settings: Settings, problems: Mapping[str, str], silence: Callable[[], float]
) -> Iterator[None]:
    """Serve HTTP until the block ends. `problems` is read again for each request."""
    http, access = settings.http, Access(settings.http, project.root)
    config = uvicorn.Config(
        Site(project, settings, access, problems, silence),
        http=_Connection,
        loop="asyncio",
        ws="none",
        lifespan="off",
        workers=1,
        backlog=_MAX_CONNECTIONS,
        headers=list(_HEADERS.items()),
        proxy_headers=False,
        timeout_graceful_shutdown=0,
        # uvicorn logs nothing: scrapes would flood the log, and a request may contain a token.
        log_config=None,
        log_level="critical",
    )
    server = uvicorn.Server(config)
    with access.listen() as socket:
        # Outside the main thread, uvicorn leaves the daemon's signal handlers alone.
        thread = threading.Thread(target=server.run, args=([socket],), name="http", daemon=True)
        thread.start()
        log.info("http_listening", host=http.host, port=http.port, protected=bool(access.token))
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(_SHUTDOWN_SECONDS)  # it waits for any report that is being made
