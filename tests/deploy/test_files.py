"""The files in deploy/, each checked by its own tool."""

import json
import re
import shutil
import subprocess

import pytest

from aldaemon.transport.connection import connect
from tests.deploy.helpers import CHECKOUT, DEPLOY, needs, run
from tests.support.redis_server import DURABLE

ALERTS = DEPLOY / "prometheus/alerts.yml"


@needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    assert run("shellcheck", "--external-sources", *DEPLOY.rglob("*.sh"), cwd=CHECKOUT) == ""


@needs("promtool")
def test_the_alerts_are_valid_and_fire():
    assert "SUCCESS" in run("promtool", "check", "rules", ALERTS)
    assert "SUCCESS" in run("promtool", "test", "rules", CHECKOUT / "tests/deploy/alert_cases.yml")


def test_the_alerts_use_documented_metrics():
    reference = (CHECKOUT / "docs/reference/monitoring.md").read_text()
    documented = re.findall(r"`(aldaemon_\w+)`", reference)
    assert set() < set(re.findall(r"aldaemon_\w+", ALERTS.read_text())) <= set(documented)


@pytest.mark.parametrize(
    "words", [("tool", "ann", "*"), ("tool", "a +@all", "test"), ("tool", "ann"), ("admin", "ann")]
)
def test_an_acl_line_is_refused_for_a_name_that_would_widen_it(words):
    script = DEPLOY / "redis/acl-line.sh"
    done = subprocess.run([script, *words], input="secret", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")


@pytest.fixture
def compose_folder(tmp_path):
    ignore = shutil.ignore_patterns("secrets")
    folder = shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=ignore) / "compose"
    run(folder / "make-secrets.sh", "admin@example.com")
    return folder


def test_the_compose_secrets_are_private_and_open_their_redis(compose_folder, make_redis):
    secrets = compose_folder / "secrets"
    server = make_redis(*DURABLE, "--aclfile", secrets / "aldaemon.acl")
    assert secrets.stat().st_mode & 0o077 == 0
    for role in ("service", "worker"):
        login = re.fullmatch(
            r"redis://(.+@)redis:6380/0\n", (secrets / f"{role}.redis-url").read_text()
        )
        with connect(server.url.replace("://", f"://{login[1]}")) as client:
            assert client.acl_whoami() in (role, role.encode())


@needs("docker-compose")
def test_the_compose_file_is_valid(compose_folder):
    config = json.loads(run("docker-compose", "config", "--format", "json", cwd=compose_folder))
    assert set(config["services"]) == {"daemon", "worker", "redis", "label-studio"}
    ports = [port for service in config["services"].values() for port in service.get("ports", ())]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"]
