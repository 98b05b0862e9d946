import json
import os
import re
import shutil
import socket
from types import SimpleNamespace

import pytest

from aldaemon.reporting.status import read_status
from aldaemon.transport.connection import connect
from tests.reporting.ledgers import Made
from tests.support.desk import set_state
from tests.support.service import command, write_jsonl
from tests.support.texts import corpus
from tests.tools.conftest import mock_desk  # noqa: F401
from tests.tools.desks import LABELS

ITEMS = corpus(1100)[0]


def examine(project):
    """Each fault and warning as one line. The exit status must agree with them."""
    result = command("doctor", project.folder, "--json")
    findings = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == any(finding["level"] == "fault" for finding in findings)
    lines = (f"{f['check']} {f['level']}: {f['message']} {f['remedy']}" for f in findings)
    return "\n".join(line for line in lines if " ok: " not in line)


@pytest.fixture(autouse=True)
def free_space(monkeypatch):
    usage = SimpleNamespace(free=2**40)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


def test_a_sound_project_passes_and_is_left_as_it_was(make_service, tmp_path):
    fresh, used = make_service(ITEMS), Made(tmp_path / "used")
    shutil.copy(fresh.folder / "pool.jsonl", used.folder)
    used.ledger._db.connection.close()

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()
    assert (examine(fresh), examine(used)) == ("", "")
    assert "0 faults and 0 warnings" in command("doctor", fresh.folder).stdout
    assert files() == before


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"selection": {"batchsize": 3}}, "config fault: .*did you mean batch_size"),
        ({"features": {"kind": "vectors"}}, "config fault: features.kind should be"),
        ({"pool": "absent.jsonl"}, "pool fault: .*absent.jsonl"),
        ({"confidence_set": "absent.jsonl"}, "pool fault: .*set `confidence_set`"),
        ({"features": {"kind": "embeddings", "encoder": "labelled"}}, "features fault: .*hold"),
        ({"features": {"kind": "embeddings", "encoder": "no/such"}}, "features warning: .*downl"),
        ({"model": {"kind": "no_such.Module"}}, "model fault: .*no_such"),
        ({"workers": {"count": 0}}, "workers warning: .*aldaemon worker"),
        ({"http": {"port": 9, "host": "0.0.0.0"}}, "http fault: .*needs a token"),
        ({"redis": {"url": "localhost"}}, "redis fault: redis.url should look like"),
    ],
)
def test_a_wrong_setting_is_named_once(make_service, settings, words):
    assert re.fullmatch(f"{words}.*", examine(make_service(ITEMS, **settings)))


def test_bad_records_and_a_small_pool_are_warned_of(make_service):
    service = make_service([*ITEMS[:5], {"id": ITEMS[0]["id"], "text": "other"}, {"id": "x"}])

    found = examine(service)

    assert "pool warning: pool.jsonl: 2 records cannot be used. The first is on line 6" in found
    assert "too small to set a confidence set aside" in found


def test_a_small_confidence_set_is_warned_of_before_the_first_run(make_service):
    service = make_service(ITEMS[8:], confidence_set="held.jsonl")
    write_jsonl(service.folder / "held.jsonl", ITEMS[:8])

    assert re.fullmatch("pool warning: held.jsonl is too small .* 200 distinct.*", examine(service))


def test_it_finds_what_is_wrong_with_redis_and_shows_no_password(make_service, make_redis):
    server = make_redis("--appendonly", "no", "--requirepass", "s3cret")
    url = server.url.replace("unix://", "unix://:s3cret@")
    service = make_service(ITEMS, redis={"url": url})
    service.project.config.chmod(0o600)
    assert re.match("redis fault: .*appendonly yes", examine(service))

    service.configure(redis={"accept_data_loss": True})
    assert re.match("redis warning: .*would lose annotations", examine(service))

    with connect(url) as redis:
        redis.config_set("appendonly", "yes")
        redis.rpush(service.keys.annotations, "a list")
    assert re.match("redis fault: .*holds a list.*\nredis warning: .*everysec", examine(service))

    service.configure(redis={"url": url.replace("s3cret", "wr0ng")})
    assert "redis fault: cannot use" in examine(service)
    assert "wr0ng" not in command("doctor", service.folder).stdout


def test_it_looks_for_a_server_program_and_a_free_port(make_service, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = make_service(ITEMS, http={"port": taken.getsockname()[1]})
        assert re.match("redis fault: .*Install one.*\nhttp fault: cannot listen", examine(service))

    (tmp_path / "redis-server").write_text("#!/bin/sh\necho Redis server v=6.2.14 sha=0")
    (tmp_path / "redis-server").chmod(0o755)
    assert "is version 6.2.14" in examine(service)


def test_it_checks_the_folders_and_the_disk(make_service, free_space, monkeypatch):
    service = make_service(ITEMS)
    service.project.make_folders()
    service.project.state.chmod(0o755)
    service.project.batches.rmdir()
    service.project.batches.touch()
    (service.labelled / "closed.csv").touch()
    free_space.free = 2**20
    # Modes do not bind root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, _: not str(path).endswith(("models", ".csv")))

    found = examine(service)

    for words in ("batches should be a folder", "cannot write to", "such as closed.csv"):
        assert re.search(f"permissions fault: .*{words}", found)
    assert "chmod o-rwx" in found
    assert "disk fault: only 1 MiB is free" in found


@pytest.mark.parametrize("offset", [0, 100, 4096 * 4])
def test_a_damaged_ledger_is_a_fault_and_the_other_checks_still_run(tmp_path, offset):
    made = Made(tmp_path)
    made.ledger._db.connection.close()
    with made.project.ledger.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 8000)

    assert re.search("ledger fault: .*restore a backup", examine(made))
    assert "workers" in command("doctor", made.folder).stdout


def test_a_running_daemons_problems_are_faults(tmp_path):
    made = Made(tmp_path).reject("stream", 0, "no id")

    with made.running(workers=[], problems={"job train": "keeps failing: memory"}):
        found = examine(made)

    assert "daemon fault: job train: keeps failing: memory" in found
    assert "workers fault: no worker is running" in found
    assert "ledger warning: there are rejected records that have not been corrected (1)" in found
    assert re.search("pool warning: .*The ledger still has its items", found)


def test_it_asks_the_tool_and_changes_nothing_there(make_service, mock_desk, monkeypatch):  # noqa: F811
    desk = mock_desk("label-studio")
    service = make_service(ITEMS, connector=desk.connector(), labels=LABELS["single-label"])
    monkeypatch.delenv("ALDAEMON_TOOL_TOKEN", raising=False)
    assert "connector fault: no token" in examine(service)

    monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", desk.token)
    desk.server.requests.clear()
    assert examine(service) == ""
    assert {request.method for request in desk.server.requests} == {"GET"}

    service.configure(labels=["POS", "neg", "other"])
    assert re.match("connector fault: .*neutral.*\nconnector warning: .*other", examine(service))


def test_it_repeats_each_note_of_status(tmp_path):
    made = Made(tmp_path, confidence_set=8)
    set_state(made.ledger, round=1)
    notes = read_status(made.project).notes

    found = examine(made)

    assert notes and all(found.count(f"status warning: {note}") == 1 for note in notes)


def test_a_ledger_that_was_deleted_beside_its_own_redis_is_a_fault(make_service):
    service = make_service(ITEMS).start()
    service.next_event()
    service.stop()
    for path in service.project.state.glob("ledger.sqlite3*"):
        path.unlink()

    assert "redis fault: the ledger is missing" in examine(service)
    assert "belong to another project" in service.refusal()
