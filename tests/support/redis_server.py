"""A Redis server of the test's own, on a Unix socket."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import redis

from aldaemon.service.jobs.private_redis import find_server
from tests.support.waiting import wait_for

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


class RedisServer:
    def __init__(self, *options):
        self.folder = Path(tempfile.mkdtemp(prefix="redis-"))
        self.url = f"unix://{self.folder}/redis.sock"
        self.options = options or DURABLE
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        address = ["--port", "0", "--unixsocket", str(self.folder / "redis.sock"), "--save", ""]
        self.process = subprocess.Popen(
            [find_server(), *address, *self.options], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        wait_for(self._answers, "Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.RedisError as error:
            return isinstance(error, redis.AuthenticationError)
