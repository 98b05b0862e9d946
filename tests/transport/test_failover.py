"""Replicas, clusters, and a primary that is demoted."""

import socket

import pytest

from aldaemon.client import Client
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.transport.connection import check_server
from tests.support.redis_server import DURABLE
from tests.support.texts import corpus
from tests.support.waiting import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


@pytest.fixture
def pair(make_redis):
    """A primary and its replica."""
    port, options = free_port(), (*DURABLE, "--bind", "127.0.0.1")
    primary = make_redis(*options, "--port", port, "--repl-diskless-sync-delay", "0")
    replica = make_redis(*options, "--port", free_port(), "--replicaof", "127.0.0.1", port)
    wait_for(lambda: replica.client.info()["master_link_status"] == "up", "replication")
    return primary, replica


def test_a_replica_or_a_cluster_is_refused_whatever_risk_is_accepted(pair, make_redis):
    cluster = make_redis(
        *DURABLE, "--bind", "127.0.0.1", "--cluster-enabled", "yes", "--cluster-port", free_port()
    )
    settings = Settings(name="a", task="spans", pool="p", redis={"accept_data_loss": True})

    for server, words in ((pair[1], "address of its primary"), (cluster, "cluster-enabled no")):
        with pytest.raises(AldaemonError, match=words):
            check_server(server.client, server.url, settings)
    assert check_server(pair[0].client, pair[0].url, settings) == []


def test_daemon_workers_and_readers_follow_the_address_to_the_new_primary(
    pair, make_service, tmp_path
):
    (old, new), (items, truth) = pair, corpus(60)
    (address := tmp_path / "r.sock").symlink_to(old.folder / "redis.sock")
    service = make_service(items, redis={"url": f"unix://{address}"}).start()
    service.answer(service.next_event(), truth)
    batch = service.next_event()
    wait_for(lambda: new.client.xlen(service.keys.events) == batch["seq"], "the replica")

    new.client.replicaof("NO", "ONE")
    with Client("test", f"unix://{address}") as client:
        reader = client.events(batch["seq"] - 1, timeout=60)
        assert next(reader).seq == batch["seq"]
        address.unlink()
        address.symlink_to(new.folder / "redis.sock")
        old.client.replicaof("127.0.0.1", new.client.info()["tcp_port"])
        service.redis = new.client
        service.answer(batch, truth)

        assert next(reader).round == batch["round"] + 1
    service.until(lambda status: not status["problems"])
    assert len(service.export()) == 20
