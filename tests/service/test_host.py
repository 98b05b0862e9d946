"""Machines that are not as usual: their mounts, limits, paths and permissions."""

import ctypes
import errno
import os
import subprocess
import sys
import tempfile
import threading
from types import SimpleNamespace

import psutil
import pytest
from structlog.testing import capture_logs

from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError
from aldaemon.service.host_checks import check_ledger_is_local
from aldaemon.service.intake import folder_watch
from aldaemon.service.jobs.private_redis import PrivateRedis
from aldaemon.service.serving import serve
from aldaemon.transport.connection import connect, private_socket
from tests.support.service import Service, command
from tests.support.texts import corpus
from tests.support.waiting import wait_for

ITEMS = corpus(5)[0]


def doctor(service):
    return command("doctor", service.folder, "--json").stdout


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_a_ledger_on_a_network_file_system_is_refused(make_service, monkeypatch, tmp_path, kind):
    service = make_service(ITEMS)
    mounts = [("/", "ext4"), (tmp_path, "autofs"), (tmp_path, kind), (tmp_path / "disk", "xfs")]
    table = [SimpleNamespace(mountpoint=str(place), fstype=kind) for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)

    with pytest.raises(AldaemonError, match=f"network file system .{kind}.*local disk"):
        serve(service.project)
    assert "network file system" in doctor(service)

    (tmp_path / "disk").mkdir()
    service.project.state.symlink_to(tmp_path / "disk")
    check_ledger_is_local(service.project)


@pytest.mark.parametrize("form", ["unix://:hunter2@{}", "unix://{}?password=hunter2"])
def test_a_password_that_others_can_read_is_warned_of(make_service, tmp_path, form):
    service = make_service(ITEMS, redis={"url": form.format(tmp_path / "absent.sock")})
    service.project.config.chmod(0o644)

    service.refusal()

    assert "ALDAEMON_REDIS_URL" in service.logs("password_readable")[0]["cause"]
    assert "chmod go-rwx" in doctor(service)
    assert "hunter2" not in doctor(service) + str(service.logs())
    service.project.config.chmod(0o600)
    assert "chmod go-rwx" not in doctor(service)


def test_a_long_project_path_and_a_long_tmpdir(tmp_path, monkeypatch):
    service = Service(tmp_path / ("p" * 100), ITEMS)
    service.project.make_folders()
    (long := tmp_path / ("t" * 84)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    server, socket = PrivateRedis(Project(service.folder)), private_socket(service.project)
    try:
        server.start()
        assert connect(f"unix://{socket}").ping()
    finally:
        server.close()
        socket.parent.rmdir()

    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode: path != "/tmp" and access(path, mode))
    assert "Set TMPDIR to a folder with a shorter path" in doctor(service)


@pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
def test_at_the_watch_limit_nothing_leaks_and_scans_go_on(tmp_path, monkeypatch):
    def no_more_watches(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    (tmp_path / "a.csv").touch()
    watch, process = folder_watch.FolderWatch(tmp_path, int), psutil.Process()
    monkeypatch.setattr(folder_watch, "_RETRY_SECONDS", 0)

    def scan():
        watch.scan_soon()
        assert str(tmp_path / "a.csv") in watch.scan()
        return process.num_fds()

    with monkeypatch.context() as limit, capture_logs() as logs:
        limit.setattr("watchdog.observers.inotify_c.inotify_add_watch", no_more_watches)
        descriptors, threads = scan(), threading.active_count()
        assert max(scan() for _ in range(10)) <= descriptors
        assert threading.active_count() <= threads + 1  # the first try's last may start late
    assert [entry["event"] for entry in logs] == ["folder_not_watched"]

    scan()
    (tmp_path / "b.csv").touch()
    wait_for(lambda: str(tmp_path / "b.csv") in watch.touched(), "the watch to work again")
    watch.close()


def test_loops_run_where_numba_can_keep_no_code(make_service):
    # With only this locator and no NUMBA_CACHE_DIR, Numba finds no folder, whoever the user is.
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator"
    script = (
        "import sys, aldaemon.cli, aldaemon_workers.jobs\n"
        "from aldaemon.learning.compiled import summing\n"
        "print(summing(lambda a, b: a + b)(20, 22))\n"
        "aldaemon.cli.main(['doctor', '--json', sys.argv[1]])"
    )
    words = [sys.executable, "-c", script, make_service(ITEMS).folder]

    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)

    assert (done.stdout[:2], "Set NUMBA_CACHE_DIR" in done.stdout) == ("42", True), done.stderr
