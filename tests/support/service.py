"""A project with a real daemon, workers and Redis, driven from outside as a user would."""

import json
import os
import subprocess
import sys

import msgspec
import redis
from click.testing import CliRunner

from aldaemon.cli import main
from aldaemon.config.loading import merged
from aldaemon.config.project import Project
from aldaemon.config.template import commented_config
from aldaemon.reporting.status import read_status
from aldaemon.service.intake.unread_answers import unread_answer_notes
from aldaemon.transport.keys import Keys
from tests.support.waiting import wait_for

DEFAULTS = {
    "name": "test",
    "task": "single-label",
    "pool": "pool.jsonl",
    "features": {"kind": "words"},
    "selection": {"batch_size": 10},
    "workers": {"count": 1},
}


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def command(*words):
    """Run the command line in this process. The result has exit_code, stdout and stderr."""
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


class Service:
    def __init__(self, folder, items, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.project = Project(folder)
        self.folder, self.labelled = folder, self.project.labelled
        self.labelled.mkdir(exist_ok=True)
        self.settings, self.process, self.seq = DEFAULTS, None, 0
        self.configure(**settings)
        if items is not None:
            write_jsonl(folder / "pool.jsonl", items)

    def configure(self, **settings):
        """Change aldaemon.toml. A value of None takes a key out."""
        self.settings = _without_none(merged(self.settings, settings))
        self.project.config.write_text(commented_config(self.settings), encoding="utf-8")
        self.keys = Keys(self.settings["name"])

    def launch(self, **environment):
        with (self.folder / "daemon.log").open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "aldaemon", "run", str(self.folder)],
                stderr=log,
                env={**os.environ, **environment},
            )
        return self.process

    def start(self, **environment):
        pid = self.launch(**environment).pid
        live = self.until(lambda s: s["daemon"] and s["daemon"]["pid"] == pid)["daemon"]
        self.redis = redis.Redis.from_url(
            self.settings.get("redis", {}).get("url", live["redis_url"])
        )
        return self

    def refusal(self, **environment):
        """Start a daemon that should refuse to run, and return its reason."""
        assert self.launch(**environment).wait(120) == 1
        self.process = None
        return self.logs("refused")[-1]["cause"]

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait(60)
        self.process = None

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def status(self):
        return msgspec.json.decode(
            msgspec.json.encode(read_status(self.project, unread_answer_notes))
        )

    def until(self, condition, what="the status to change"):
        """Wait for a status that meets the condition, and return it."""
        return self.wait(lambda: condition(status := self.status()) and status, what)

    def wait(self, condition, what):
        def check():
            assert not self.process or self.process.poll() is None, (
                f"the daemon ended\n{self._tail()}"
            )
            return condition()

        try:
            return wait_for(check, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.status()}\n{self._tail()}") from None

    def logs(self, event=None):
        lines = (self.folder / "daemon.log").read_text(encoding="utf-8").split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]

    def events(self, type_=None, after=0):
        entries = self.redis.xrange(self.keys.events, min=f"{after + 1}-0")
        events = [json.loads(fields[b"json"]) for _, fields in entries]
        return [event for event in events if type_ in (None, event["type"])]

    def next_event(self, *types):
        """The next `batch` or `stop` event, or the next of these types."""
        types = types or ("batch", "stop")
        found = self.wait(
            lambda: [event for event in self.events(after=self.seq) if event["type"] in types],
            f"an event of type {types}",
        )
        self.seq = found[0]["seq"]
        return found[0]

    def send(self, *annotations):
        """Put one entry on the inbound stream, and wait until it is acknowledged."""
        payload = annotations[0] if len(annotations) == 1 else annotations
        entry = self.redis.xadd(self.keys.annotations, {"json": json.dumps(payload)})
        self.wait(lambda: not self.redis.xrange(self.keys.annotations, entry, entry), "intake")

    def answer(self, batch, truth, field="label"):
        self.send(*({"id": item["id"], field: truth[item["id"]]} for item in batch["items"]))

    def run_to_stop(self, truth, field="label"):
        while (event := self.next_event())["type"] == "batch":
            self.answer(event, truth, field)
        return event

    def export(self):
        """Each id's resolved answer."""
        records = map(json.loads, command("export", self.folder).stdout.splitlines())
        fields = ("label", "labels", "spans")
        return {r["id"]: next(r[field] for field in fields if field in r) for r in records}

    def _tail(self):
        return (self.folder / "daemon.log").read_text(encoding="utf-8")[-4000:]


def _without_none(settings):
    return {
        key: _without_none(value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value is not None
    }
