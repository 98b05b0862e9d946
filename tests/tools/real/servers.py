"""Real annotation tools on loopback. `.ci/tools` installs them, each in its own environment."""

import os
import secrets
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from aldaemon.service.jobs.private_redis import find_server
from tests.tools.mocks.server import MockServer

PASSWORD = secrets.token_hex(12)


def installed(tool):
    folder = Path(os.environ.get("ALDAEMON_TOOLS_DIR", ""), tool)
    if not (folder / "bin").is_dir():
        pytest.fail(f"{tool} is not installed under $ALDAEMON_TOOLS_DIR; run .ci/tools")
    return folder.resolve()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Process:
    def __init__(self, command, folder, environment, health=None):
        self.command, self.folder, self.health = [str(word) for word in command], folder, health
        self.environment = os.environ | environment

    def start(self):
        with (self.folder / "output.log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + 400
        while self.health:
            with suppress(httpx.HTTPError):
                if httpx.get(self.health).is_success:
                    break
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail((self.folder / "output.log").read_text()[-3000:])
            time.sleep(0.5)
        return self

    def run(self):
        assert self.start().process.wait() == 0, (self.folder / "output.log").read_text()[-3000:]

    def kill(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    __enter__, __exit__ = start, kill


@contextmanager
def label_studio(folder):
    port, token = free_port(), secrets.token_hex(20)
    url = f"http://127.0.0.1:{port}"
    command = [
        *(installed("label-studio") / "bin/label-studio", "start", "--no-browser"),
        *("--internal-host", "127.0.0.1", "--port", port, "--data-dir", folder),
        *("--username", "user1@example.com", "--password", PASSWORD),
        *("--user-token", token, "--enable-legacy-api-token"),
    ]
    quiet = {
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
        "XDG_CONFIG_HOME": str(folder),
        "XDG_DATA_HOME": str(folder),
    }
    with Process(command, folder, quiet, f"{url}/health") as server:
        server.url, server.token, server.password = url, token, PASSWORD
        yield server


@contextmanager
def doccano(folder, environment_name):
    home, port = installed(environment_name), free_port()
    url = f"http://127.0.0.1:{port}"
    environment = {"DOCCANO_HOME": str(folder)}
    Process([home / "bin/doccano", "init"], folder, environment).run()

    def add_account(user):
        command = [home / "bin/doccano", "createuser", "--username", user, "--password", PASSWORD]
        Process(command, folder, environment).run()

    def replace_account(user):
        """No route of the API deletes one. This is what the admin pages do."""
        script = (
            "import django; django.setup(); from django.contrib.auth.models import User; "
            f"User.objects.get(username={user!r}).delete()"
        )
        Process([home / "bin/python", "-c", script], folder, environment | settings).run()
        add_account(user)

    for user in ("admin", "second"):
        add_account(user)
    backend = next(home.glob("lib/*/site-packages/backend"))
    # `doccano webserver` would listen on every interface.
    web = [
        *(home / "bin/gunicorn", "--chdir", backend),
        *("--bind", f"127.0.0.1:{port}", "config.wsgi"),
    ]
    settings = {
        "STANDALONE": "True",
        "PYTHONPATH": str(backend),
        "DJANGO_SETTINGS_MODULE": "config.settings.production",
        "DATABASE_URL": f"sqlite:///{folder}/db.sqlite3",
        "MEDIA_ROOT": str(folder / "media"),
    }
    with (
        Process([home / "bin/doccano", "task", "--concurrency", "1"], folder, environment),
        Process(web, folder, environment | settings, f"{url}/v1/health/") as server,
    ):
        server.url, server.password, server.replace_account = url, PASSWORD, replace_account
        yield server


class _SearchEngine(MockServer):
    """Argilla will not start without one. Records and responses live in its SQL database."""

    def respond(self, request):
        version = {"distribution": "opensearch", "number": "2.19.0"}
        return 200, {"version": version, "acknowledged": True, "errors": False, "items": []}


@contextmanager
def argilla(folder):
    port, redis_port = free_port(), free_port()
    url = f"http://127.0.0.1:{port}"
    python = [installed("argilla") / "bin/python", "-m", "argilla_server"]
    with ExitStack() as stack:
        search = stack.enter_context(_SearchEngine())
        redis = [find_server(), "--bind", "127.0.0.1", "--port", redis_port, "--save", ""]
        stack.enter_context(Process(redis, folder, {}))
        environment = {
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "ARGILLA_SEARCH_ENGINE": "opensearch",
            "ARGILLA_ELASTICSEARCH": search.url,
            "ARGILLA_REDIS_URL": f"redis://127.0.0.1:{redis_port}/0",
            "ARGILLA_HOME_PATH": str(folder),
        }
        token = secrets.token_hex(16)
        Process([*python, "database", "migrate"], folder, environment).run()
        create = ["users", "create_default", "--api-key", token, "--password", PASSWORD]
        Process([*python, "database", *create], folder, environment).run()
        start = [*python, "start", "--host", "127.0.0.1", "--port", port]
        server = stack.enter_context(Process(start, folder, environment, f"{url}/api/v1/version"))
        server.url, server.token, server.password = url, token, PASSWORD
        yield server
