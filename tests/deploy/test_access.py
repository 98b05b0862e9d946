"""What an annotation tool, or whoever reaches the job queue, can and cannot do."""

import json
import os
import socket
import subprocess

import pytest
from redis.exceptions import AuthenticationError, NoPermissionError
from rq import Callback, Queue
from rq.serializers import JSONSerializer
from rq.webhook import Webhook

from aldaemon.client import Client
from aldaemon.transport.connection import connect
from aldaemon.transport.keys import Keys
from tests.deploy.helpers import ALDAEMON, DEPLOY, as_user, needs, needs_root, run, write_acl
from tests.support.redis_server import DURABLE
from tests.support.service import Service
from tests.support.texts import corpus

KEYS = Keys("test")
TOOL_UID, STRANGER_UID = 54321, 54322


@pytest.fixture
def guarded(make_redis, tmp_path):
    return make_redis(*DURABLE, "--aclfile", write_acl(tmp_path / "users.acl"))


REFUSED = {
    "tool": [
        ("RPUSH", f"rq:queue:{KEYS.round_queue}", "job"),
        ("HSET", "rq:job:job", "data", ""),
        ("XADD", "rq:results:job", "*", "a", "b"),
        ("EVAL", "return 1", 0),
        ("PUBLISH", KEYS.workers, "{}"),
        ("SUBSCRIBE", KEYS.workers),
        ("XADD", KEYS.events, "*", "json", "{}"),
        ("XTRIM", KEYS.events, "MAXLEN", 0),
        ("XSETID", KEYS.events, "9-0"),
        ("XDEL", KEYS.annotations, "1-0"),
        ("DEL", KEYS.annotations),
        ("XADD", Keys("other").annotations, "*", "json", "{}"),
        ("XRANGE", Keys("other").events, "-", "+"),
        ("SCAN", 0),
        ("FLUSHALL",),
        ("CONFIG", "GET", "dir"),
    ],
    "worker": [
        ("XRANGE", KEYS.events, "-", "+"),
        ("XADD", KEYS.annotations, "*", "json", "{}"),
        ("FLUSHALL",),
    ],
    "service": [("FLUSHALL",), ("CONFIG", "SET", "appendonly", "no"), ("SET", "other", 1)],
}


def test_the_acl_refuses_each_role_what_it_does_not_need(guarded):
    with pytest.raises(AuthenticationError):
        connect(guarded.url).ping()
    for role, commands in REFUSED.items():
        for command in commands:
            with connect(as_user(guarded.url, role)) as client, pytest.raises(NoPermissionError):
                client.execute_command(*command)


def test_a_project_runs_with_every_role_under_the_acl(guarded, make_service, start, tmp_path):
    items, truth = corpus(40)
    redis = {"url": as_user(guarded.url, "service")}
    service = make_service(items, redis=redis, workers={"count": 0}, stopping={"budget": 20})
    service.project.config.chmod(0o600)  # it holds a password
    service.start()
    # As on another host: the same artifacts, and a URL of its own.
    elsewhere = Service(tmp_path / "elsewhere", None)
    elsewhere.project.state.mkdir()
    elsewhere.project.artifacts.symlink_to(service.project.artifacts)
    url, log = as_user(guarded.url, "worker"), elsewhere.folder / "daemon.log"
    start([*ALDAEMON, "worker", elsewhere.folder], log, ALDAEMON_REDIS_URL=url)

    with Client("test", as_user(guarded.url, "tool")) as client:
        for event in client.events(timeout=120):
            if event.type == "stop":
                break
            entry = client.send({"id": item.id, "label": truth[item.id]} for item in event.items)
            assert client.acknowledged(entry, timeout=120)

    assert (event.reason, event.labelled) == ("budget", 20)
    assert {entry["level"] for entry in service.logs() + elsewhere.logs()} == {"info"}
    with connect(as_user(guarded.url, "tool")) as tool:
        tool.xgroup_create(KEYS.events, "tool", 0)
        assert tool.xreadgroup("tool", "one", {KEYS.events: ">"}, count=1)
        assert tool.xack(KEYS.events, "tool", "1-0") == 1


def shell_as(uid, script, folder):
    """Whether a user with no groups and the strictest umask can do this, and what it prints."""
    done = subprocess.run(
        ["sh", "-ec", script, "sh", folder],
        user=uid,
        group=uid,
        extra_groups=[],
        umask=0o077,
        cwd="/",
        capture_output=True,
        text=True,
    )
    return done.returncode == 0, done.stdout


@needs_root
@needs("setfacl", "setpriv", "redis-cli")
def test_a_tool_of_another_user_reaches_two_folders_and_two_streams(guarded, open_folder, start):
    items, truth = corpus(40)
    url = as_user(guarded.url, "service")
    service = Service(open_folder / "project", items, redis={"url": url})
    folder = service.folder
    run(DEPLOY / "share-folder.sh", folder, TOOL_UID)
    guarded.folder.chmod(0o711)
    (guarded.folder / "redis.sock").chmod(0o777)
    # Without capabilities, root is bound by file permissions like the service's own user.
    confined = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    strict = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    service.process = start([*confined, *strict, *ALDAEMON, "run", folder], folder / "daemon.log")
    service.redis = connect(url)
    batch = service.next_event()

    allowed, lines = shell_as(TOOL_UID, 'cat "$1"/batches/*.jsonl', folder)
    assert allowed
    assert list(map(json.loads, lines.splitlines())) == batch["items"]
    answers = {item["id"]: truth[item["id"]] for item in batch["items"][:3]}
    first, second, third = (json.dumps({"id": i, "label": label}) for i, label in answers.items())
    login = "--user tool --pass only-for-tests --no-auth-warning"
    cli = f"redis-cli -e -s {guarded.folder}/redis.sock {login}"
    script = f"""
        cd "$1/labelled"
        echo '{first}' > .draft && mv .draft first.jsonl
        mkdir ann && echo '{second}' > ann/second.jsonl
        {cli} XADD {KEYS.annotations} '*' json '{third}'
        {cli} XRANGE {KEYS.events} - +
    """
    allowed, output = shell_as(TOOL_UID, script, folder)
    assert allowed
    assert '"type":"batch"' in output
    service.until(lambda status: status["labelled"] == 3)
    assert service.export() == answers

    (folder / "notes.txt").write_text("added later")
    for refused in (
        'ls "$1"',
        'ls "$1/state"',
        'cat "$1/state/ledger.sqlite3"',
        'cat "$1/aldaemon.toml"',
        'cat "$1/pool.jsonl"',
        'cat "$1/notes.txt"',
        'touch "$1/new"',
        'touch "$1/batches/stop.json"',
        'echo >> "$1/batches/batch-000001.jsonl"',
        'mv "$1/labelled" "$1/moved"',
    ):
        assert not shell_as(TOOL_UID, refused, folder)[0], refused
    for refused in ('ls "$1/labelled"', 'cat "$1/batches/batch-000001.jsonl"'):
        assert not shell_as(STRANGER_UID, refused, folder)[0], refused


def test_a_job_made_by_hand_runs_nothing_and_the_worker_goes_on(make_service, tmp_path):
    items, truth = corpus(40)
    mark = tmp_path / "ran"
    (tmp_path / "planted.py").write_text(f"open({str(mark)!r}, 'w').close()\nrun = print\n")
    service = make_service(items).start(PYTHONPATH=str(tmp_path))
    batch = service.next_event()
    [worker] = service.status()["daemon"]["workers"]
    callback = Callback("planted.run")
    # A worker removes an artifact that it finds damaged, so reading this would remove it.
    bait = service.project.state / "bait"
    bait.write_text("not an artifact")
    settings = {"connection": service.redis, "serializer": JSONSerializer}
    queue = Queue(service.keys.round_queue, **settings)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        hook = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        queue.enqueue("os.mkdir", str(mark))
        queue.enqueue("planted.run")
        queue.enqueue("featurise", "../bait", 0, on_success=callback, on_failure=callback)
        queue.enqueue("whole_round", str(bait), 0, webhooks=[Webhook(hook, "finished")])
        pickled = Queue(queue.name, connection=service.redis)
        pickled.enqueue("os.mkdir", args=(Planted(mark),), meta={"a": Planted(mark)})
        service.redis.hset("rq:job:empty", "status", "queued")
        service.redis.rpush(queue.key, "empty", "missing")

        service.answer(batch, truth)
        assert service.next_event()["round"] == 2
        with pytest.raises(BlockingIOError):
            listener.accept()

    assert queue.count == 0
    assert not mark.exists()
    assert bait.exists()
    assert service.status()["daemon"]["workers"] == [worker]
    assert not service.logs("worker_lost")


class Planted:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, mark):
        self._mark = mark

    def __reduce__(self):
        return os.mkdir, (str(self._mark),)
