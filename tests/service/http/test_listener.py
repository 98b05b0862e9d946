import logging
import re
import signal
import socket
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from aldaemon.config.sections import Http
from aldaemon.errors import AldaemonError
from aldaemon.learning.round_types import Estimate
from aldaemon.service.http import listener, routes
from aldaemon.service.http.access import Access
from aldaemon.service.http.listener import listening
from tests.reporting.ledgers import HOSTILE, Made
from tests.support.service import command
from tests.support.texts import corpus

TOKEN = "a-token-of-good-length"
MANUAL = Path(__file__).parents[3] / "docs/reference/monitoring.md"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def client(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)


def connect(port):
    return socket.create_connection(("127.0.0.1", port))


@contextmanager
def serving(made, problems=None, silence=lambda: 0.0):
    settings = made.settings
    with (
        listening(made.project, settings, {} if problems is None else problems, silence),
        client(settings.http.port) as http,
    ):
        yield http


def samples(response):
    families = text_string_to_metric_families(response.text)
    return [s for family in families for s in family.samples if s.name.startswith("aldaemon_")]


def values(response):
    return {
        (s.name.removeprefix("aldaemon_"), *(v for k, v in s.labels.items() if k != "project")): (
            s.value
        )
        for s in samples(response)
    }


def test_the_metrics_are_those_in_the_manual(tmp_path):
    made = Made(tmp_path, http={"port": free_port()}, stopping={"budget": 9})
    made.answer([(0, "", "a")]).send([1]).rounds([2, 1], kappa={"half": 0.5}, contradiction=3.0)
    made.change(audit=Estimate(0.5, 0.4, 0.6, 10)).stop("budget")
    tool = {"problem": None, "ready": True, "unsent": 0, "last_contact": 1.5}

    with made.running(featurised=(1, 4), connector=tool), serving(made, {HOSTILE: "x"}) as http:
        response = http.get("/metrics")

    rows = re.findall(r"^\| `(aldaemon_\w+)` \|(.*?)\|", MANUAL.read_text(), re.MULTILINE)
    assert {name: {"project", *re.findall(r"\w+", labels)} for name, labels in rows} == {
        sample.name: set(sample.labels) for sample in samples(response)
    }
    assert values(response).items() >= {
        ("rounds_total",): 2,
        ("falls",): 1,
        ("kappa", "half"): 0.5,
        ("stopped", "budget"): 1,
        ("state", "learning"): 0,
        ("featurised_ratio",): 0.25,
        ("problem", HOSTILE): 1,
        ("healthy",): 0,
    }.items()  # fmt: skip


def test_health_follows_problems_and_the_main_loop_even_without_a_ledger(tmp_path):
    made, problems, silence = Made(tmp_path, http={"port": free_port()}), {}, [0.0]
    made.ledger._db.connection.close()
    made.project.ledger.write_bytes(b"damaged" * 1000)

    with serving(made, problems, lambda: silence[0]) as http:
        assert http.get("/health").json() == {"healthy": True, "problems": {}}
        problems["redis"] = "refused"
        assert http.get("/health").status_code == 503
        assert http.get("/health").json()["problems"] == {"redis": "refused"}
        problems.clear()
        silence[0] = 61
        assert http.head("/health").status_code == 503
        assert values(http.get("/metrics"))["problem", "daemon"] == 1
        assert http.get("/").status_code == 503


def test_without_a_token_it_answers_only_to_this_machines_names(tmp_path):
    with serving(Made(tmp_path, http={"port": free_port()})) as http:
        for name in ("localhost:9", "LOCALHOST", "127.0.0.1:80", "[::1]:9"):
            assert http.get("/", headers={"Host": name}).status_code == 200
        for name in ("rebound.example", "127.0.0.1.example", "localhost.example:9", "["):
            for path in ("/", "/metrics", "/health"):
                assert http.get(path, headers={"Host": name}).status_code == 403
        assert http.get("/state/ledger.sqlite3").status_code == 404
        assert http.post("/").status_code == 405


def test_a_token_guards_everything_but_the_bare_health_check(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    made = Made(tmp_path, http={"port": free_port(), "token_file": "token"})

    with serving(made, {"redis": "a private cause"}) as http:
        for wrong in ("", "Bearer", f"Bearer {TOKEN}x", TOKEN, "Basic !", "Bearer é", "Basic é"):
            for path in ("/", "/metrics"):
                assert http.get(path, headers={"Authorization": wrong.encode()}).status_code == 401
        assert http.get("/health").json() == {"healthy": False}
        assert http.get("/", auth=("anyone", TOKEN)).status_code == 200
        bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "behind-a-proxy.example"}
        assert "a private cause" in http.get("/health", headers=bearer).text
        assert http.get("/metrics", headers=bearer).status_code == 200


@pytest.mark.parametrize(
    ("http", "token", "words"),
    [
        ({"host": "0.0.0.0"}, "", "needs a token"),
        ({"host": "::"}, "", "needs a token"),
        ({"host": "0"}, "", "needs a token"),
        ({"host": "a" * 70}, "", "should be an address"),
        ({}, "short", "16 or more"),
        ({"token_file": "empty"}, TOKEN, "is empty"),
        ({"token_file": "absent"}, TOKEN, "cannot read"),
    ],
)
def test_unsafe_settings_are_refused(tmp_path, monkeypatch, http, token, words):
    monkeypatch.setenv("ALDAEMON_HTTP_TOKEN", token)
    (tmp_path / "empty").touch()

    with pytest.raises(AldaemonError, match=words):
        Access(Http(port=1, **http), tmp_path)


def test_the_token_may_be_a_systemd_credential(tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "http-token").write_text(TOKEN)

    access = Access(Http(port=1, host="0.0.0.0"), tmp_path)
    assert access.accepts(f"bearer {TOKEN}") and not access.accepts("")


def test_idle_connections_lock_nobody_out(tmp_path):
    port = free_port()
    with serving(Made(tmp_path, http={"port": port})) as http, ExitStack() as idle:
        held = [idle.enter_context(connect(port)) for _ in range(80)]

        assert http.get("/health").status_code == 200
        assert held[0].recv(1) == b""


def test_a_caller_that_never_finishes_its_request_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "_REQUEST_SECONDS", 0.2)
    port = free_port()
    with serving(Made(tmp_path, http={"port": port})), connect(port) as caller:
        caller.sendall(b"GET /hea")

        assert caller.recv(1) == b""


def test_every_answer_has_the_protective_headers_and_head_has_no_body(tmp_path):
    with serving(Made(tmp_path, http={"port": free_port()})) as http:
        page, head = http.get("/"), http.head("/")
        others = [http.get("/absent"), http.get("/", headers={"Host": "other.example"})]

    assert (head.content, head.headers["Content-Type"]) == (b"", "text/html; charset=utf-8")
    assert int(head.headers["Content-Length"]) == len(page.content)
    for response in (page, head, *others):
        assert response.headers["Server"] == "aldaemon"
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_a_report_that_hangs_holds_up_neither_other_routes_nor_shutdown(tmp_path, monkeypatch):
    started, release, port = threading.Event(), threading.Event(), free_port()
    monkeypatch.setattr(routes, "report_html", lambda *_: started.set() or str(release.wait()))

    with ExitStack() as callers, serving(Made(tmp_path, http={"port": port})) as http:
        for _ in range(50):
            callers.enter_context(connect(port)).sendall(b"GET / HTTP/1.0\r\n\r\n")
        started.wait()
        assert http.get("/health").status_code == http.get("/metrics").status_code == 200

    release.set()
    socket.create_server(("127.0.0.1", port)).close()


def test_only_a_bug_is_logged_and_signals_are_left_alone(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(routes, "report_html", lambda *_: 1 / 0)
    port, handler = free_port(), signal.getsignal(signal.SIGTERM)
    made = Made(tmp_path, http={"port": port})
    caplog.set_level(logging.INFO, "uvicorn")

    with capture_logs() as logs, serving(made) as http, connect(port) as caller:
        caller.sendall(b"not HTTP\r\n\r\n")
        assert caller.recv(12) == b"HTTP/1.1 400"
        assert http.get("/metrics").status_code == 200
        assert http.get("/").status_code == 500
        assert signal.getsignal(signal.SIGTERM) is handler

    assert [entry["event"] for entry in logs] == ["http_listening", "http_request_failed"]
    assert [record for record in caplog.records if record.name.startswith("uvicorn")] == []


def test_a_real_daemon_serves_it_and_passes_the_doctors_checks(make_service):
    items, truth = corpus(1200)
    port = free_port()
    service = make_service(items, http={"port": port})
    with socket.create_server(("127.0.0.1", port)):
        assert "cannot listen on 127.0.0.1" in service.refusal()
    service.start()
    service.answer(service.next_event(), truth)
    service.next_event()

    with client(port) as http:
        assert http.get("/health").status_code == 200
        assert values(http.get("/metrics"))["labelled_items",] == 10
        assert "Labelling should continue" in http.get("/").text
    loaded = Path(f"/proc/{service.process.pid}/maps")
    assert not loaded.exists() or not re.search(r"/(scipy|numba|matplotlib)/", loaded.read_text())
    service.until(lambda status: status["waiting_for"] == "answers")
    checked = command("doctor", service.folder)
    assert checked.exit_code == 0, checked.stdout
    assert "the daemon has 1 worker" in checked.stdout
