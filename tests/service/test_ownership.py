"""A project's streams on a shared Redis are its own, whatever its name."""

import json
import re
import shlex
import shutil

import pytest

from aldaemon.client import Client
from aldaemon.errors import AldaemonError
from aldaemon.events import Batch
from aldaemon.service.ownership import Ownership
from tests.support.desk import Desk
from tests.support.service import command

TICKETS = [{"id": str(n), "text": f"ticket {n}"} for n in range(20)]
FILMS = [{"id": str(n), "text": f"film review {n}"} for n in range(20)]


@pytest.fixture
def server(make_redis):
    return make_redis()


@pytest.fixture
def first(make_desk, server):
    """A project that has run, and whose answers wait on the stream."""
    desk = make_desk(TICKETS, redis={"url": server.url})
    claim(desk, server)
    send_batch(desk, server, TICKETS[:5])
    server.client.xadd(desk.keys.annotations, {"json": '{"id": "0", "label": "billing"}'})
    return desk


@pytest.fixture
def second(make_desk, server):
    return make_desk(FILMS, redis={"url": server.url})


@pytest.fixture
def open_copy():
    desks = []

    def make(folder):
        desks.append(Desk.at(folder))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


def claim(desk, server):
    Ownership(server.client, desk.project, desk.settings, desk.ledger).claim()


def send_batch(desk, server, items):
    with desk.ledger.transaction():
        desk.ledger.events.emit(Batch(round=1, items=items))
    desk.stream_outbox(server.client).step()


def unmark(desk, server):
    server.client.delete(desk.keys.owner)


def test_a_second_project_is_refused_and_the_answers_wait_for_the_first(
    first, make_service, server
):
    second = make_service(FILMS, redis={"url": server.url})
    assert str(first.project.root) in command("doctor", second.folder).stdout.replace("\n", "")

    cause = second.refusal()

    assert re.search(f"another project, in {first.project.root}.*another name.*waiting: 1", cause)
    with Client.for_project(second.folder) as client:
        with pytest.raises(AldaemonError, match="another project"):
            client.annotate("0", label="good")
        with pytest.raises(AldaemonError, match="another project"):
            next(client.events())
    with Client.for_project(first.project.root) as client:
        assert next(client.events()).items[0].text == "ticket 0"
    claim(first, server)
    assert server.client.xlen(first.keys.annotations) == 1


def test_a_client_knows_a_project_that_has_not_run_from_a_copy_of_the_settings(
    first, make_service, server
):
    second = make_service(FILMS, redis={"url": server.url})
    with Client.for_project(second.folder) as client:
        assert next(client.events()).items[0].text == "ticket 0"

    second.project.make_folders()  # as `init` does
    with Client.for_project(second.folder) as client, pytest.raises(AldaemonError, match="another"):
        client.annotate("0", label="good")


def test_a_project_whose_state_was_removed_gets_a_way_out_that_works(first, server):
    first.close()
    shutil.rmtree(first.project.state)
    first.project.make_folders()
    first.open()

    with pytest.raises(AldaemonError, match="state/ was in this folder") as refusal:
        claim(first, server)
    server.client.execute_command(*shlex.split(re.search(r"DEL [^(]*", str(refusal.value))[0]))

    claim(first, server)
    assert server.client.keys() == [first.keys.owner.encode()]


def test_a_full_server_does_not_keep_its_owner_out(first, second, server):
    server.client.config_set("maxmemory", 1)

    claim(first, server)
    with pytest.raises(AldaemonError, match="another project"):
        claim(second, server)


def test_a_copy_is_refused_until_it_replaces_the_original(first, server, open_copy, tmp_path):
    command("backup", first.project.root, tmp_path / "copy")
    copy = open_copy(tmp_path / "copy")
    with pytest.raises(AldaemonError, match=f"a copy of the project in {first.project.root}"):
        claim(copy, server)

    first.close()
    first.project.root.rename(tmp_path / "aside")
    claim(copy, server)

    with pytest.raises(AldaemonError, match=f"a copy of the project in {copy.project.root}"):
        claim(open_copy(tmp_path / "aside"), server)


def test_a_copy_with_a_server_of_its_own_runs(make_desk, server, open_copy, tmp_path):
    original = make_desk(TICKETS)
    claim(original, server)
    command("backup", original.project.root, tmp_path / "copy")

    claim(open_copy(tmp_path / "copy"), server)

    assert json.loads(server.client.get(original.keys.owner))["address"].endswith("/copy")


def test_unmarked_streams_go_to_the_project_whose_events_they_hold(
    first, second, server, make_redis, open_copy, tmp_path
):
    command("backup", first.project.root, tmp_path / "backup")
    send_batch(first, server, TICKETS[5:10])
    unmark(first, server)

    with pytest.raises(AldaemonError, match="events of another project"):
        claim(second, server)  # which has never run
    send_batch(second, make_redis(), FILMS[:5])
    with pytest.raises(AldaemonError, match="events of another project"):
        claim(second, server)
    claim(first, server)

    unmark(first, server)
    restored = open_copy(tmp_path / "backup")
    claim(restored, server)
    unmark(first, server)
    foreign = json.dumps({"type": "batch", "items": FILMS[:5]})
    server.client.xadd(first.keys.events, {"json": foreign}, "3-0")
    with pytest.raises(AldaemonError, match="events of another project"):
        claim(restored, server)


def test_the_mark_comes_back_after_a_flush_unless_another_took_the_name(first, second, server):
    server.client.flushall()
    first.stream_outbox(server.client).step()
    with pytest.raises(AldaemonError, match="belong to another project"):
        claim(second, server)

    server.client.flushall()
    claim(second, server)
    with pytest.raises(AldaemonError, match="belong to another project"):
        first.stream_outbox(server.client).step()
    assert not server.client.exists(first.keys.events)
