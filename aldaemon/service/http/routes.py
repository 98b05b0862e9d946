"""The HTTP routes: the report, the metrics and the health check. They only read."""

import asyncio
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

import structlog
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.reporting.metrics import Figure, exposition, status_figures
from aldaemon.reporting.report import report_html
from aldaemon.reporting.status import STALLED_SECONDS, read_status
from aldaemon.service.http.access import Access
from aldaemon.service.intake.unread_answers import unread_answer_notes
from aldaemon.system.failures import FAILURES, explain

log = structlog.get_logger()
T = TypeVar("T")

# A result is kept for this many times its processor time, so that readers cannot slow rounds.
_CACHE_FACTOR = 20


class _Cached(Generic[T]):
    """Computes a value in a thread, for one request at a time, and keeps it for a while."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute, self._lock, self._expires = compute, asyncio.Lock(), 0.0

    async def get(self) -> T:
        async with self._lock:
            if time.monotonic() >= self._expires:
                await run_in_threadpool(self._refresh)
            return self._value

    def _refresh(self) -> None:
        started = time.thread_time()
        self._value = self._compute()
        self._expires = time.monotonic() + _CACHE_FACTOR * (time.thread_time() - started)


class Site:
    """The ASGI application. Access is checked before routing, so a new route is protected too."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        access: Access,
        problems: Mapping[str, str],
        silence: Callable[[], float],
    ) -> None:
        self._settings, self._access = settings, access
        self._problems, self._silence = problems, silence
        self._free_bytes = _Cached(lambda: shutil.disk_usage(project.state).free)
        self._figures = _Cached(lambda: list(status_figures(read_status(project))))
        self._page = _Cached(lambda: report_html(project, unread_answer_notes).encode())
        routes = [
            Route("/", self._report),
            Route("/metrics", self._metrics),
            Route("/health", self._health),
        ]
        self._app = Starlette(routes=routes, exception_handlers={404: _not_found, 500: _failed})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._denial(Request(scope)) or self._app)(scope, receive, send)

    def _denial(self, request: Request) -> Response | None:
        if not self._access.allows_host(request.headers.get("Host", "localhost")):
            return PlainTextResponse("Use localhost in the address, or set up a token.\n", 403)
        if request.scope["path"] != "/health" and not self._is_authorised(request):
            advice = "Send the token, either as a bearer token or as the password.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": 'Basic realm="aldaemon"'})
        return None

    def _is_authorised(self, request: Request) -> bool:
        return self._access.accepts(request.headers.get("Authorization", ""))

    def _current_problems(self) -> dict[str, str]:
        problems = dict(self._problems)
        if (silence := self._silence()) > STALLED_SECONDS:
            problems["daemon"] = f"the main loop has not responded for {silence:.0f} s"
        return problems

    async def _health(self, request: Request) -> Response:
        """Uses only the daemon's memory, so it answers even when the disk has failed."""
        problems = self._current_problems()
        causes = {"problems": problems} if self._is_authorised(request) else {}
        return JSONResponse({"healthy": not problems, **causes}, 503 if problems else 200)

    async def _metrics(self, _: Request) -> Response:
        problems = dict.fromkeys(self._current_problems(), 1)
        figures: list[Figure] = [
            ("healthy", "Whether the health check passes", not problems),
            ("loop_silence_seconds", "Time since the main loop last responded", self._silence()),
            ("problem", "Each part of the daemon that has a problem", ("part", problems)),
        ]
        # The metrics above matter most when the ledger cannot be read.
        with suppress(*FAILURES):
            free = await self._free_bytes.get()
            figures.append(("disk_free_bytes", "Free space on the disk that holds state/", free))
            figures += await self._figures.get()
        body = exposition(self._settings.name, self._settings.task, figures)
        return Response(body, media_type="text/plain; version=0.0.4")

    async def _report(self, _: Request) -> Response:
        try:
            return HTMLResponse(await self._page.get())
        except FAILURES as error:
            return PlainTextResponse(explain(error).encode(errors="replace"), 503)


async def _not_found(_: Request, __: Exception) -> Response:
    return PlainTextResponse("There is no such page. Try /, /metrics or /health.\n", 404)


async def _failed(_: Request, error: Exception) -> Response:
    log.error("http_request_failed", exc_info=error)
    return PlainTextResponse("The request failed. The daemon's log has the details.\n", 500)
