"""The units, judged by systemd's own tools, and what they expect of daemon and worker."""

import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from aldaemon.transport.connection import connect
from tests.deploy.helpers import ALDAEMON, CHECKOUT, needs, run
from tests.support.texts import corpus

UNITS = [CHECKOUT / "systemd" / name for name in ("aldaemon@.service", "aldaemon-worker@.service")]
each_unit = pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")


def verify(text, path):
    # The program is not installed here, and `verify` looks for it.
    path.write_text(text.replace("/opt/aldaemon/bin/aldaemon", "/bin/true"))
    words = ["systemd-analyze", "verify", "--recursive-errors=no", path]
    done = subprocess.run(words, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@needs("systemd-analyze")
@each_unit
def test_a_unit_is_valid_and_hardened(unit, tmp_path):
    text = unit.read_text()
    assert verify(text, tmp_path / unit.name) == (0, "")
    assert verify(text.replace("WatchdogSec", "WatchdogSecs"), tmp_path / unit.name)[0] != 0
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 2.0


def test_readiness_watchdog_and_shutdown(
    make_service, make_redis, make_notify_socket, start, open_folder
):
    server, (items, truth) = make_redis(), corpus(40)
    service = make_service(items)
    (open_folder / "redis-url").write_text(server.url + "\n")
    credentials = {"CREDENTIALS_DIRECTORY": str(open_folder)}
    of_daemon, of_worker = make_notify_socket(), make_notify_socket()

    daemon = service.launch(**of_daemon.environment, **credentials)
    of_daemon.expect("READY=1")
    assert service.logs("daemon_started")[0]["redis"] == server.url
    service.redis = server.client
    words = [*ALDAEMON, "worker", service.folder]
    worker = start(words, open_folder / "worker.log", **of_worker.environment, **credentials)
    of_worker.expect("READY=1")
    batch = service.next_event()

    server.kill()
    of_daemon.drain()
    service.until(lambda status: "redis" in status["daemon"]["problems"])
    for notify in (of_daemon, of_worker):
        notify.drain()
        notify.expect("WATCHDOG=1", times=2)
    server.start()
    service.answer(batch, truth)
    assert service.next_event()["round"] == 2

    # Local workers share the daemon's unit, where only the main process may speak.
    children = psutil.Process(daemon.pid).children(recursive=True)
    for process, notify in ((worker, of_worker), (daemon, of_daemon)):
        notify.drain()
        process.terminate()
        notify.expect("STOPPING=1")
        assert process.wait(60) == 0
        assert notify.senders == {process.pid}
    assert children
    assert not any(child.is_running() for child in children)


def test_blank_credentials_mean_a_private_redis_which_ends_with_the_daemon(
    make_service, make_notify_socket, open_folder
):
    for name in re.findall(r"^SetCredential=(\S+):\\n$", UNITS[0].read_text(), re.MULTILINE):
        (open_folder / name).write_text("\n")
    service, notify = make_service(corpus(10)[0], workers={"count": 0}), make_notify_socket()
    daemon = service.launch(**notify.environment, CREDENTIALS_DIRECTORY=str(open_folder))
    notify.expect("STATUS=round 0")
    [server] = psutil.Process(daemon.pid).children()

    daemon.send_signal(signal.SIGHUP)

    notify.expect("STOPPING=1")
    assert daemon.wait(60) == 0
    assert not server.is_running()
    assert notify.senders == {daemon.pid}


def calls_in(group):
    lines = run("systemd-analyze", "syscall-filter", group).splitlines()[1:]
    names = {line.strip() for line in lines if line.strip() and "#" not in line}
    return set().union(*(calls_in(name) if name[0] == "@" else {name} for name in names))


def calls_allowed_by(unit):
    allowed = set()
    for deny, groups in re.findall(r"^SystemCallFilter=(~?)(.+)$", unit.read_text(), re.MULTILINE):
        calls = set().union(*map(calls_in, groups.split()))
        allowed = allowed - calls if deny else allowed | calls
    return allowed


@pytest.mark.slow
@pytest.mark.timeout(900)
@needs("systemd-analyze", "strace")
def test_the_units_allow_every_system_call_of_a_real_run(make_service, start, tmp_path):
    items, truth = corpus(60)
    service = make_service(items, features={"kind": "words+embeddings"}, stopping={"budget": 20})
    trace, log = tmp_path / "calls", service.folder / "daemon.log"
    tracing = ["strace", "--follow-forks", "--output", trace, "--string-limit=0"]
    tracer = start([*tracing, *ALDAEMON, "run", service.folder], log)
    service.until(lambda status: status["daemon"] and status["daemon"]["pid"])
    daemon = psutil.Process(service.status()["daemon"]["pid"])
    try:
        service.redis = connect(service.status()["daemon"]["redis_url"])
        assert service.run_to_stop(truth)["reason"] == "budget"
    finally:
        daemon.terminate()
    assert tracer.wait(120) == 0

    text = trace.read_text(errors="replace")
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    if os.geteuid() == 0:
        used.discard("fchown")  # SQLite calls it only as root, which the service is not
    assert {"execve", "inotify_add_watch", "fdatasync"} <= used
    assert [used - calls_allowed_by(unit) for unit in UNITS] == [set(), set()]
    assert set(re.findall(r" socket\((AF_\w+)", text)) <= {"AF_UNIX", "AF_INET", "AF_INET6"}
    # ONNX Runtime keeps a device id there, unless its telemetry is off.
    assert "/Microsoft/DeveloperTools" not in text
