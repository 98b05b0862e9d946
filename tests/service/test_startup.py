"""What the daemon refuses to start with, and how it says so."""

import pytest

from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.service.jobs.private_redis import find_server
from aldaemon.transport.connection import check_server
from tests.support.service import Service
from tests.support.texts import corpus

ITEMS = corpus(30)[0]


def settings(**redis):
    return Settings(name="test", task="single-label", pool="pool.jsonl", redis=redis)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (("--appendonly", "no"), "appendonly yes"),
        (
            ("--appendonly", "yes", "--maxmemory-policy", "allkeys-lru"),
            "maxmemory-policy noeviction",
        ),
    ],
)
def test_a_risky_redis_is_refused_unless_the_risk_is_accepted(make_redis, options, advice):
    server = make_redis(*options)

    with pytest.raises(AldaemonError, match=f"{advice}.*accept_data_loss"):
        check_server(server.client, server.url, settings())
    check_server(server.client, server.url, settings(accept_data_loss=True))


def test_a_missing_server_gets_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(AldaemonError, match=r"install redis"):
        find_server()


def test_a_wrong_password_is_named_but_not_shown(make_service, make_redis):
    server = make_redis("--appendonly", "yes", "--requirepass", "right")
    service = make_service(ITEMS, redis={"url": server.url.replace("//", "//:hunter2@", 1)})

    assert "invalid username-password pair" in service.refusal()
    assert "hunter2" not in (service.folder / "daemon.log").read_text()


def test_a_second_daemon_is_refused_by_folder_and_by_name(make_service, make_redis):
    shared = {"redis": {"url": make_redis().url}, "workers": {"count": 0}}
    first = make_service(ITEMS, **shared).start()

    assert f"process {first.process.pid}" in Service(first.folder, None, **shared).refusal()
    assert 'project named "test"' in make_service(ITEMS, **shared).refusal()
    assert first.status()["daemon"]["pid"] == first.process.pid


def test_without_the_sentence_model_the_error_says_how_to_go_on(make_service, tmp_path):
    service = make_service(ITEMS, features={"kind": None})

    assert 'kind = "words"' in service.refusal(HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path / "none"))


def test_a_model_that_cannot_be_imported_is_refused_before_anyone_labels(make_service):
    service = make_service(ITEMS, model={"kind": "sklearn.svm.NoSuchModel"})

    assert service.refusal().startswith("model.kind: cannot import sklearn.svm.NoSuchModel")
