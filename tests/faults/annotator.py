"""A scripted annotator that answers by stream and by file, and checks what is stored and sent."""

import json
import os
import random
import shutil
import sqlite3
import threading
from collections import Counter, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from redis import RedisError

from tests.faults.stops import query
from tests.support.texts import corpus

LABELS = ["bug", "billing"]
PACE_SECONDS = 0.04
_COLUMNS = ["id", "text", "label", "at"]
_ROUTES = ["stream", "stream", "stream", "jsonl", "csv", "rename"]


@dataclass
class Answer:
    record: dict
    position: int  # among the annotations of its item, from 0
    entry: bytes | None = None  # its id, if it went by stream


class Annotator:
    def __init__(self, service, redis, truth, seed):
        items, outside_truth = corpus(20_000, seed=seed + 1, prefix="outside")
        self._service, self.redis, self._truth = service, redis, truth | outside_truth
        self._random = random.Random(seed)
        self._outside = iter(items)
        self._lock = threading.Lock()
        self._ending = threading.Event()
        self._unsent, self._unconfirmed, self._correctable = deque(), [], []
        self._cursor = self._stored_seq = self._files = self._generation = 0
        self.events = {}  # by seq
        self.said = defaultdict(list)  # each item's labels, in order
        self.repeats = Counter()  # answers that may not have arrived, and so were sent again
        self.stored = defaultdict(list)
        self.confirmed = Counter()  # by "stream" and "file"
        self.stop = None  # the stop event, until a `resumed` event follows it
        self.volunteers = True  # corrects, and labels new texts, while it has no batch
        self.hurries = False  # sends all its answers at once
        self.failure = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._ending.set()
        self._thread.join()

    @property
    def pending(self):
        with self._lock:
            return [*self._unsent, *self._unconfirmed]

    def events_of(self, type_):
        with self._lock:
            return [event for event in self.events.values() if event["type"] == type_]

    def correct_mistakes(self):
        """Undo the corrections that made a label wrong, which would hold a stop off for long."""
        with self._lock:
            for item in list(self._correctable):
                if self.said[item][-1] != self._truth[item]:
                    self._correctable.remove(item)
                    self._say({"id": item, "label": self._truth[item]})

    def flush_redis(self):
        """Entries that the flush removes were never acknowledged, so they are sent again."""
        with self._lock:
            flushing = self.redis.pipeline().xrange(self._service.keys.annotations).flushall()
            lost = {entry for entry, _ in flushing.execute()[0]}
            self._cursor = 0
            self._send_again(lambda answer: answer.entry in lost)

    def delete_folder(self, *, restore):
        """Delete labelled/ and create it again, empty or with copies of its files."""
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
                self._send_again(lambda answer: answer.entry is None)

    def check_stored(self):
        """Confirm the answers that the ledger holds. It must hold all that have left the stream."""
        if self.failure:
            raise self.failure
        with self._lock, suppress(RedisError, sqlite3.OperationalError):
            waiting = {entry for entry, _ in self.redis.xrange(self._service.keys.annotations)}
            self._read_ledger()
            self._unconfirmed = [
                one for one in self._unconfirmed if not self._confirm(one, waiting)
            ]

    def _read_ledger(self):
        sql = "SELECT seq, id, label FROM annotations JOIN items USING (item) WHERE seq > ?"
        for seq, item, label in sorted(query(self._service.project, sql, self._stored_seq)):
            self._stored_seq = seq
            self.stored[item].append(json.loads(label))

    def _confirm(self, answer, waiting):
        item = answer.record["id"]
        if answer.record["label"] not in self.stored[item][answer.position :]:
            assert not answer.entry or answer.entry in waiting, (
                f"an acknowledged label was lost: {answer}"
            )
            return False
        self.confirmed["stream" if answer.entry else "file"] += 1
        if not self.repeats[item]:  # or the repeat might overtake the correction
            self._correctable.append(item)
        return True

    def _send_again(self, is_lost):
        for answer in filter(is_lost, self._unconfirmed):
            self.repeats[answer.record["id"]] += 1
            self._unsent.append(Answer(answer.record, answer.position))
        self._unconfirmed = [one for one in self._unconfirmed if not is_lost(one)]

    def _work(self):
        try:
            while not self._ending.wait(PACE_SECONDS):
                with self._lock:
                    with suppress(RedisError):
                        self._read_events()
                    if not self._unsent and self.volunteers and self._random.random() < 0.3:
                        self._volunteer()
                    for _ in range(len(self._unsent) if self.hurries else bool(self._unsent)):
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
            self._follow_stops(event)
            for item in event.get("items", []):
                assert item["id"] not in self.said, f"{item['id']} was sent out twice"
                self._say({"id": item["id"], "label": self._truth[item["id"]]})

    def _follow_stops(self, event):
        if event["type"] == "resumed":
            assert self.stop, f"{event} follows no stop"
            self.stop = None
        elif event["type"] in ("batch", "stop"):
            assert not self.stop, f"a {event['type']} event followed the stop {self.stop}"
            self.stop = event if event["type"] == "stop" else None

    def _volunteer(self):
        if self._correctable and self._random.random() < 0.8:
            # A recent one, so that some items go A, B, A.
            item = self._correctable.pop(-self._random.randint(1, min(len(self._correctable), 20)))
            self._say({"id": item, "label": LABELS[1 - LABELS.index(self.said[item][-1])]})
        else:
            item = next(self._outside)
            self._say({**item, "label": self._truth[item["id"]]})

    def _say(self, record):
        self._unsent.append(Answer(record, len(self.said[record["id"]])))
        self.said[record["id"]].append(record["label"])

    def _send(self, answer):
        route, record = self._random.choice(_ROUTES), answer.record
        said_before = self.said[record["id"]][: answer.position]
        if route in ("csv", "jsonl") and record["label"] in said_before:
            # Without a time, rows that go back to another file's answers may pass for a copy of it.
            record = {**record, "at": datetime.now(UTC).isoformat()}
        try:
            if route == "stream":
                fields = {"json": json.dumps(record)}
                answer.entry = self.redis.xadd(self._service.keys.annotations, fields)
            elif route == "rename":
                self._drop(json.dumps([record]))
            elif route == "csv":
                row = ",".join(record.get(column, "") for column in _COLUMNS)
                self._append("csv", ",".join(_COLUMNS) + "\n", row + "\n")
            else:
                self._append("jsonl", "", json.dumps(record) + "\n")
        except (RedisError, OSError):
            self.repeats[record["id"]] += 1
            self._unsent.append(answer)
        else:
            self._unconfirmed.append(answer)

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
