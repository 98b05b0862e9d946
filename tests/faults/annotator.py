"""A tool that answers batches by stream and by file whatever goes wrong, and keeps accounts."""

import json
import os
import random
import shutil
import sqlite3
import threading
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass

from redis import RedisError

from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from tests.support.texts import corpus

LABELS = ["bug", "billing"]
PACE_SECONDS = 0.04
_ROUTES = ["stream", "stream", "stream", "jsonl", "csv", "rename"]


@dataclass
class Sending:
    record: dict
    position: int  # among the annotations of its item, from 0
    entry: bytes | None = None  # its id, if it went by stream


class Annotator:
    def __init__(self, service, redis, truth, seed):
        self._service, self.redis, self._truth = service, redis, truth
        self._random = random.Random(seed)
        self._outside = iter(corpus(20_000, seed=seed + 1, prefix="outside")[0])
        self._lock = threading.Lock()
        self._ending = threading.Event()
        self._unsent, self._unconfirmed, self._correctable = deque(), [], []
        self._cursor = self._stored_seq = self._files = self._generation = 0
        self.events = {}  # by seq
        self.said = defaultdict(list)  # each item's labels, in order
        self.repeats = Counter()  # sendings that may or may not have arrived, and were made again
        self.stored = defaultdict(list)
        self.confirmed = Counter()  # by "stream" and "file"
        self.chatters = True  # corrects, and labels unasked, while it has no batch
        self.failure = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._ending.set()
        self._thread.join()

    @property
    def is_done(self):
        with self._lock:
            return not (self._unsent or self._unconfirmed)

    def events_of(self, type_):
        with self._lock:
            return [event for event in self.events.values() if event["type"] == type_]

    def flush_redis(self):
        """What the flush takes from the inbound stream was never acknowledged, so it goes again."""
        with self._lock:
            flushing = self.redis.pipeline().xrange(self._service.keys.annotations).flushall()
            lost = {entry for entry, _ in flushing.execute()[0]}
            self._cursor = 0
            self._send_again(lambda sending: sending.entry in lost)

    def delete_folder(self, *, restore):
        """Make labelled/ anew, empty or with copies of its files."""
        with self._lock:
            folder = self._service.labelled
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
            shutil.rmtree(folder)
            folder.mkdir(exist_ok=True)
            if restore:
                for name, content in files.items():
                    (folder / name).write_bytes(content)
            else:
                self._generation += 1
                self._send_again(lambda sending: sending.entry is None)

    def audit(self):
        """Tick off what the ledger holds. An entry that has left the stream must be there."""
        if self.failure:
            raise self.failure
        with self._lock, suppress(RedisError, AldaemonError, sqlite3.OperationalError):
            waiting = {entry for entry, _ in self.redis.xrange(self._service.keys.annotations)}
            self._read_ledger()
            self._unconfirmed = [
                one for one in self._unconfirmed if not self._confirm(one, waiting)
            ]

    def _read_ledger(self):
        sql = "SELECT seq, id, label FROM annotations JOIN items USING (item) WHERE seq > ?"
        with Ledger(self._service.project.ledger) as ledger:
            for seq, item, label in sorted(ledger._db.execute(sql, self._stored_seq)):
                self._stored_seq = seq
                self.stored[item].append(json.loads(label))

    def _confirm(self, sending, waiting):
        item = sending.record["id"]
        if sending.record["label"] not in self.stored[item][sending.position :]:
            assert not sending.entry or sending.entry in waiting, (
                f"an acknowledged label was lost: {sending}"
            )
            return False
        self.confirmed["stream" if sending.entry else "file"] += 1
        if not self.repeats[item]:  # or the repeat might overtake the correction
            self._correctable.append(item)
        return True

    def _send_again(self, is_lost):
        for sending in filter(is_lost, self._unconfirmed):
            self.repeats[sending.record["id"]] += 1
            self._unsent.append(Sending(sending.record, sending.position))
        self._unconfirmed = [one for one in self._unconfirmed if not is_lost(one)]

    def _work(self):
        try:
            while not self._ending.wait(PACE_SECONDS):
                with self._lock:
                    with suppress(RedisError):
                        self._read_events()
                    if not self._unsent and self.chatters and self._random.random() < 0.3:
                        self._chatter()
                    if self._unsent:
                        self._send(self._unsent.popleft())
        except Exception as error:
            self.failure = error

    def _read_events(self):
        for _, fields in self.redis.xrange(self._service.keys.events, f"{self._cursor + 1}-0"):
            event = json.loads(fields[b"json"])
            self._cursor = seq = event["seq"]
            if seq in self.events:
                assert event == self.events[seq], f"event {seq} came again, changed"
                continue
            assert seq == len(self.events) + 1, f"the events before {seq} never came"
            self.events[seq] = event
            for item in event.get("items", []):
                assert item["id"] not in self.said, f"{item['id']} was sent out twice"
                self._say({"id": item["id"], "label": self._truth[item["id"]]})

    def _chatter(self):
        if self._correctable and self._random.random() < 0.8:
            # A recent one, so that some items go A, B, A.
            item = self._correctable.pop(-self._random.randint(1, min(len(self._correctable), 20)))
            self._say({"id": item, "label": LABELS[1 - LABELS.index(self.said[item][-1])]})
        else:
            self._say({**next(self._outside), "label": self._random.choice(LABELS)})

    def _say(self, record):
        self._unsent.append(Sending(record, len(self.said[record["id"]])))
        self.said[record["id"]].append(record["label"])

    def _send(self, sending):
        route, record = self._random.choice(_ROUTES), sending.record
        try:
            if route == "stream":
                fields = {"json": json.dumps(record)}
                sending.entry = self.redis.xadd(self._service.keys.annotations, fields)
            elif route == "rename":
                self._drop(json.dumps([record]))
            elif route == "csv":
                row = f"{record['id']},{record.get('text', '')},{record['label']}\n"
                self._append("csv", "id,text,label\n", row)
            else:
                self._append("jsonl", "", json.dumps(record) + "\n")
        except (RedisError, OSError):
            self.repeats[record["id"]] += 1
            self._unsent.append(sending)
        else:
            self._unconfirmed.append(sending)

    def _drop(self, text):
        self._files += 1
        draft = self._service.labelled / ".draft"
        draft.write_text(text)
        draft.rename(self._service.labelled / f"answer-{self._files}.json")

    def _append(self, kind, header, line):
        """In two writes, so that the daemon meets half a line."""
        path = self._service.labelled / f"answers-{self._generation}.{kind}"
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            data = (line if size else header + line).encode()
            cut = self._random.randrange(len(data))
            try:
                if file.write(data[:cut]) + file.write(data[cut:]) < len(data):
                    raise OSError("a short write")
            except OSError:
                os.ftruncate(file.fileno(), size)
                raise
