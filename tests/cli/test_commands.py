"""The commands that need no daemon."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from aldaemon.config.loading import load_settings
from tests.support.service import command
from tests.support.waiting import wait_for


@pytest.fixture
def project(tmp_path):
    pool = tmp_path / 'my "tickets".csv'
    pool.write_text("Ref,Body\n1,it crashes\n2,refund me\n")
    folder = tmp_path / "My Tickets"
    columns = ("--id-column", "Ref", "--text-column", "Body")
    options = ("--labels", "bug, billing", "--set", "stopping.budget=9")
    assert not command(
        "init", folder, "--pool", pool, "--task", "single-label", *columns, *options
    ).exit_code
    return folder


def test_init_writes_a_project_whose_every_hint_is_valid(project):
    config = project / "aldaemon.toml"
    settings = load_settings(config)
    assert (settings.name, settings.labels, settings.stopping.budget) == (
        "My-Tickets",
        ["bug", "billing"],
        9,
    )
    assert (project / settings.pool).exists()
    assert (project / "state").stat().st_mode & 0o077 == 0

    config.write_text(config.read_text().replace("\n# ", "\n"))
    assert load_settings(config).audit.items == 200


def test_commands_work_before_the_first_run(project):
    assert '"state":"new"' in command("status", project, "--json").stdout
    assert command("export", project).stdout == ""
    assert "nothing to resume" in command("resume", project).stdout
    assert (
        "when it next runs" in command("add", project, project.parent / 'my "tickets".csv').stdout
    )
    assert "no last model yet" in command("predict", project).stderr


def test_commands_work_after_a_start_that_was_refused(make_service):
    service = make_service([])
    assert "no usable item" in service.refusal()

    assert command("export", service.folder).stdout == ""
    for name in ("status", "report", "review", "resume"):
        assert command(name, service.folder).exit_code == 0, name


def test_output_goes_through_links_pipes_and_the_dash(make_desk, tmp_path):
    desk = make_desk([{"id": "a", "text": "it crashes"}])
    desk.send({"id": "a", "label": "bug"})
    expected = command("export", desk.project.root).stdout
    (link := tmp_path / "link").symlink_to("file")
    os.mkfifo(pipe := tmp_path / "pipe")

    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        for target in (link, pipe):
            command("export", desk.project.root, "-o", target)
        assert reader.read() == (tmp_path / "file").read_text() == expected

    assert "bug" in expected and link.is_symlink() and pipe.is_fifo()
    assert command("export", desk.project.root, "-o", "-").stdout == expected


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_daemon_quietly_while_it_starts(make_service, number):
    service = make_service(None)
    os.mkfifo(pool := service.folder / "pool.jsonl")
    daemon = service.launch()

    with pool.open("w"):  # opens once the daemon waits for its first item
        # Python misses a signal that comes just before a read which never returns.
        wait_for(lambda: psutil.Process(daemon.pid).status() == psutil.STATUS_SLEEPING, "the read")
        daemon.send_signal(number)
        assert daemon.wait(60) == 0

    assert service.logs() == []


def test_mistakes_get_a_message_and_leave_nothing_behind(project, tmp_path):
    (pool := tmp_path / "other.csv").write_text("Ref,Message\n1,hello\n")
    (empty := tmp_path / "empty.jsonl").touch()
    new = ("init", tmp_path / "new", "--task", "single-label")
    for words, expected in [
        ((*new, "--pool", pool), "Message"),
        ((*new, "--pool", empty), "empty"),
        (new, "--pool"),
        (("init", project, "--pool", pool, "--task", "spans"), "already exists"),
        (("add", project, pool), "Body"),
        (("status", tmp_path), "has no aldaemon.toml"),
        (("export", project, "-o", tmp_path / "no" / "such.csv"), "no folder"),
        (("export", project, "-o", tmp_path / "labels.xlsx"), "one of .jsonl, .csv"),
        (("export", project, "-o", tmp_path / "labels.jsonl.gz"), "one of .jsonl, .csv"),
    ]:
        result = command(*words)
        assert (result.exit_code > 0, expected in result.stderr) == (True, True), result.output
    assert not (tmp_path / "new").exists()
    assert not list((project / "state" / "requests").iterdir())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[stopping]\nfalls = 0", "stopping.falls should be greater than or equal to 1, got 0"),
        ("[stopping]\nfals = 2", "stopping.fals is not a setting (did you mean falls?)"),
        ('[selection]\nstrategy = "best"', "'uncertainty', 'random' or 'committee', got 'best'"),
        ('[selection]\nunit = "token"', "selection.unit"),
        ('[workers]\ncount = "2"', "workers.count should be a valid integer, got '2'"),
        ('redis = "redis://:hunter2@host"', "redis should be a table, got a str"),
        ("seed = ", "line 4"),
    ],
)
def test_a_bad_config_names_the_key_what_is_allowed_and_what_it_got(project, line, expected):
    start = '\ufeffname = "a"\r\ntask = "single-label"\r\npool = "p.csv"\r\n'
    (project / "aldaemon.toml").write_text(start + line, encoding="utf-8")

    assert expected in command("add", project, project / "aldaemon.toml").stderr


@pytest.mark.parametrize(
    ("module", "too_heavy"),
    [
        ("aldaemon.cli", {"numpy", "pydantic", "redis", "rich"}),
        (
            "aldaemon.service.serving",
            {"sklearn", "scipy", "numba", "onnxruntime", "aldaemon_workers"},
        ),
    ],
)
def test_the_command_line_and_the_daemon_stay_light(module, too_heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )

    assert not too_heavy & set(loaded.stdout.split())
