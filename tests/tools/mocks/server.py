"""A JSON server on loopback that can be told to fail as real ones do."""

import json
import re
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

SAMPLES = Path(__file__).parents[2] / "fixtures/tool-samples"
HANG_UP = object()
NO_CONTENT = 204, b""


def sample(name):
    return json.loads((SAMPLES / name).read_bytes())


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def route(method, pattern):
    def mark(function):
        function.route = method, pattern
        return function

    return mark


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: object


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        parts = urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            body = json.loads(content)
        except ValueError:
            body = None
        request = Request(
            self.command, parts.path, dict(parse_qsl(parts.query)), self.headers, body
        )
        mock = self.server.mock
        mock.requests.append(request)
        outcome = (mock.fault and mock.fault(request)) or mock.respond(request)
        if outcome is HANG_UP:
            return
        status, answer, *headers = outcome
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(*headers)}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = serve

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # a client that gave up
            super().handle_error(request, client_address)


class MockServer:
    """`fault` sees each request first. It returns an outcome, or None to let the request by."""

    port = 0

    def __init__(self):
        self.requests = []
        self.fault = None
        self.lock = threading.RLock()

    def start(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.mock = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self, *_):
        self._server.shutdown()
        self._server.server_close()

    __enter__, __exit__ = start, stop

    def admits(self, request):
        return True

    def respond(self, request):
        if not self.admits(request):
            return 401, {"detail": "Invalid token."}
        name, parts = self.route_of(request.method, request.path)
        if name is None:
            return 404, {"detail": "Not found."}
        with self.lock:
            outcome = getattr(self, name)(request, *parts)
            status, answer = outcome if isinstance(outcome, tuple) else (200, outcome)
            return status, answer if isinstance(answer, bytes) else json.dumps(answer).encode()

    @classmethod
    def routes(cls):
        return {n: getattr(cls, n).route for n in dir(cls) if hasattr(getattr(cls, n), "route")}

    @classmethod
    def route_of(cls, method, path):
        for name, (its_method, pattern) in cls.routes().items():
            if its_method == method and (found := re.fullmatch(pattern, path)):
                return name, found.groups()
        return None, ()
