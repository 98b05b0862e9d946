"""Workers on other hosts: network namespaces that share an artifact folder and a Redis."""

import json
import secrets
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psutil
import pytest
from redis import RedisError

from aldaemon.service.jobs.private_redis import find_server
from aldaemon.transport.connection import connect
from tests.deploy.helpers import ALDAEMON, DEPLOY, as_user, needs, needs_root, run, write_acl
from tests.support.service import Service
from tests.support.texts import corpus
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200), needs_root, needs("ip")]

# These addresses exist only inside the test's namespaces, which have no route to any other.
SUBNET = "10.77.0"
URL = f"redis://{SUBNET}.1:6380/0"
MOST_ROUNDS = 40


class Network:
    """A hub with a bridge, and hosts that are plugged into it."""

    def __init__(self, removing):
        self._removing, self._prefix = removing, f"aldaemon-{secrets.token_hex(3)}"
        self.hub = self._namespace("hub")
        self._ip(self.hub, "link add name bridge0 up type bridge")
        self._ip(self.hub, f"address add {SUBNET}.1/24 dev bridge0")

    def add_host(self, number):
        host = self._namespace(number)
        self._ip(self.hub, f"link add name port{number} type veth peer name eth0 netns {host}")
        self._ip(self.hub, f"link set dev port{number} master bridge0 up")
        self._ip(host, f"address add {SUBNET}.{number}/24 dev eth0")
        self._ip(host, "link set dev eth0 up")
        return host

    def plug(self, number, *, connected):
        """Off the bridge, a host's packets vanish and neither side is told."""
        self._ip(
            self.hub, f"link set dev port{number} {'master bridge0' if connected else 'nomaster'}"
        )

    def _namespace(self, suffix):
        name = f"{self._prefix}-{suffix}"
        run("ip", "netns", "add", name)
        self._removing.callback(run, "ip", "netns", "delete", name)
        self._ip(name, "link set dev lo up")
        return name

    def _ip(self, namespace, command):
        run("ip", "-netns", namespace, *command.split())


@pytest.fixture
def network():
    with ExitStack() as removing:
        yield Network(removing)


@dataclass
class Worker:
    number: int
    name: str
    process: psutil.Process


class Cluster:
    def __init__(self, service, network, start, folder):
        self.service, self._network, self._start, self._folder = service, network, start, folder
        socket, acl = folder / "redis.sock", write_acl(folder / "users.acl")
        places = ["--bind", f"{SUBNET}.1", "--unixsocket", socket, "--dir", folder]
        conf = [DEPLOY / "redis/aldaemon.conf", *places, "--aclfile", acl]
        start(["ip", "netns", "exec", network.hub, find_server(), *conf], folder / "redis.log")
        service.redis = connect(as_user(f"unix://{socket}", "service"), timeout=60)
        wait_for(self._redis_answers, "Redis to start")
        service.process = self._run(network.hub, "run", service, "service")
        service.until(lambda status: status["pool"])
        self.workers = {one.name: one for one in map(self._add_worker, (2, 3, 4))}
        self.wait_for_workers(self.workers)
        self._reports = service.redis.pubsub(ignore_subscribe_messages=True)
        self._reports.subscribe(service.keys.workers)

    def wait_for_workers(self, names):
        self.service.until(lambda s: {one["name"] for one in s["daemon"]["workers"]} == set(names))

    def freeze_one_that_scores(self, number):
        """A worker that is frozen with a part of this round unscored, unless all were too quick."""
        while not any(batch["round"] == number for batch in self._unread_batches()):
            while message := self._reports.get_message(timeout=0.2):
                report = json.loads(message["data"])
                target = report.get("job", "").rpartition("-")[0]
                scoring = target.startswith(f"round-{number}-") and "-shortlist-" in target
                if scoring and report["state"] == "busy":
                    worker = self.workers[report["worker"]]
                    if self._is_caught(worker.process, target, number):
                        return worker
        return None

    def _is_caught(self, process, target, number):
        process.suspend()
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
        is_scored = (self.service.project.artifacts / target).exists()
        if not is_scored and self.service.status()["round"] < number:
            return True
        process.resume()
        return False

    def _unread_batches(self):
        return self.service.events("batch", after=self.service.seq)

    def _add_worker(self, number):
        """Its host has the settings and the artifacts, and no ledger."""
        host = Service(self._folder / f"host-{number}", None)
        host.project.state.mkdir()
        host.project.artifacts.symlink_to(self.service.project.artifacts)
        host.process = self._run(self._network.add_host(number), "worker", host, "worker")
        [started] = host.wait(lambda: host.logs("worker_started"), "the worker to start")
        process = psutil.Process(started["pid"])
        process.nice(19)  # so that the test wakes before a job is over
        return Worker(number, started["worker"], process)

    def _run(self, namespace, command, project, user):
        words = ["ip", "netns", "exec", namespace, *ALDAEMON, command, project.folder]
        log = project.folder / "daemon.log"
        return self._start(words, log, ALDAEMON_REDIS_URL=as_user(URL, user))

    def _redis_answers(self):
        with suppress(RedisError):
            return self.service.redis.ping()


def test_a_killed_and_a_cut_off_worker_change_no_batch(network, make_service, start, open_folder):
    items, truth = corpus(32_000, labels=("bug", "billing", "delivery"), noise=0.2)
    settings = {"selection": {"batch_size": 20}, "stopping": {"falls": MOST_ROUNDS}}
    service = make_service(items, workers={"count": 0, "items_per_job": 4096}, **settings)
    cluster = Cluster(service, network, start, open_folder)
    batches = [service.next_event()]

    def lose_a_worker_in_mid_round(fault):
        while len(batches) < MOST_ROUNDS:
            service.redis.xadd(service.keys.annotations, {"json": answers_to(batches[-1])})
            if worker := cluster.freeze_one_that_scores(len(batches) + 1):
                fault(worker)
            batches.append(service.next_event())
            if worker:
                return worker
        pytest.fail("no worker was caught in mid-round")

    def answers_to(batch):
        return json.dumps([{"id": one["id"], "label": truth[one["id"]]} for one in batch["items"]])

    def one_more_round():
        service.answer(batches[-1], truth)
        batches.append(service.next_event())

    killed = lose_a_worker_in_mid_round(lambda worker: worker.process.kill())
    # It stays frozen for the round, as a host does that has lost its shared folder too.
    cut_off = lose_a_worker_in_mid_round(lambda one: network.plug(one.number, connected=False))
    cut_off.process.resume()  # and writes its part, late
    [survivor] = set(cluster.workers) - {killed.name, cut_off.name}
    cluster.wait_for_workers([survivor])
    one_more_round()
    network.plug(cut_off.number, connected=True)
    cluster.workers[survivor].process.terminate()
    cluster.wait_for_workers([cut_off.name])
    one_more_round()

    failures = [entry for entry in service.logs("job_failed") if entry["job"] == "score_part"]
    for lost in (killed, cut_off):
        assert any(lost.name in failure["cause"] for failure in failures)
    alone = make_service(items, **settings).start()
    for batch in batches:
        assert alone.next_event() == batch
        if batch is not batches[-1]:
            alone.answer(batch, truth)
    assert alone.status()["history"] == service.status()["history"] != []
