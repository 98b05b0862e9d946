"""Labels against a plain model of what people said, however it is delivered and read again."""

import csv
import io
import json
import os
import random
import shutil
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.faults.pretend_workers import PretendWorkers
from tests.support.desk import Desk
from tests.support.service import command

IDS = [f"i{number}" for number in range(100)]
PEOPLE = ["", "ana", "bo"]
WORDS = ["red", "green", "blue", "red", "green", "retract"]
BUDGET = 12


class Story:
    """People answer, and their answers reach a real ledger by every route."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.desk = Desk(
            folder / "project",
            [{"id": item, "text": f"text {item}"} for item in IDS],
            selection={"batch_size": 4},
            stopping={"budget": BUDGET},
        )
        self.said = []  # (item, person, word), in the order in which people said it
        self.unseen = list(IDS)  # items that nobody has answered
        self.sheet, self.old_sheets = {}, []  # the rows of one file, and its earlier versions
        self.sheet_name = "sheet.csv"
        self.export = {}  # the rows of a tool that is exported under a new name each time
        self.copyable, self.resendable, self.delayed = [], [], []
        self.steps, self.names, self.backup = [], 0, None
        self._attach()

    def expected(self):
        current = {}
        for item, person, word in self.said:
            votes = current.setdefault(item, {})
            votes.pop(person, None)
            if word != "retract":
                votes[person] = word
        return {
            item: max(reversed(votes.values()), key=Counter(votes.values()).get)
            for item, votes in current.items()
            if votes
        }

    def answer_on_the_stream(self):
        self.desk.send(*map(record, self._say(self._any(), self._any())))

    def correct_in_a_file_of_its_own(self):
        self._write(self._name("jsonl"), map(record, self._say(self._any())))

    def append_to_a_log(self):
        self._write("log.jsonl", [record(one, self._now()) for one in self._say(self._any())], "a")

    def fill_in_a_batch(self):
        name = self._name(self.random.choice(["csv", "jsonl"]))
        self._write(name, rows := [record(one) for one in self._say(self._new(), self._new())])
        self.copyable.append(rows)

    def answer_with_a_fast_clock(self):
        ahead = timedelta(hours=self.random.choice([1, 500_000]))
        dated = [record(one, self._now(ahead)) for one in self._say(self._any())]
        self.resendable.append(dated)
        self._deliver(dated)

    def answer_with_a_time(self):
        dated = [record(one, self._now()) for one in self._say(self._any())]
        self.resendable.append(dated)
        self.delayed.append(lambda: self._deliver(dated))

    def answer_in_a_file_that_is_held_up(self):
        (path := self.folder / self._name("jsonl")).write_text(
            json.dumps(record(*self._say(self._new()))) + "\n"
        )
        # The daemon allows 20 ms for a coarse file system clock. No person answers twice so fast.
        os.utime(path, (time.time() - 0.02,) * 2)
        self.delayed.append(lambda: (shutil.copy2(path, self.desk.labelled), self.desk.look()))

    def let_a_late_answer_arrive(self):
        if self.delayed:
            self.delayed.pop(self.random.randrange(len(self.delayed)))()

    def send_again(self):
        if self.resendable and not self.delayed:
            self._deliver(self.random.choice(self.resendable))

    def edit_the_sheet(self):
        self.old_sheets.append(self._rows(self.sheet))
        self._edit(self.sheet)
        self._write(self.sheet_name, self._rows(self.sheet))

    def put_an_older_sheet_back(self):
        if self.old_sheets[1:]:
            name = self.random.choice([self.sheet_name, self._name("csv")])
            self._write(name, self.random.choice(self.old_sheets[1:]))
            self.check()
            self._write(self.sheet_name, self._rows(self.sheet))

    def export_everything_again(self):
        self._edit(self.export)
        self._write(self._name("csv"), rows := self._rows(self.export))
        self.copyable.append(rows)

    def drop_a_copy(self):
        if self.copyable:
            rows = self.random.choice(self.copyable)
            self._write(self._name("jsonl"), self.random.sample(rows, len(rows)))

    def run_a_round(self):
        for _ in range(3):  # the space, the features, the round
            self.desk.intake.last_arrival -= 100
            self.rounds.advance(self.desk.intake.last_arrival, importing=False, backlog=False)
        self.workers.finish_round(1.0)
        self.rounds.collect()

    def restart(self):
        self.desk.restart()
        self._attach()

    def back_up(self):
        self.backup = self.folder / self._name("backup")
        assert command("backup", self.desk.project.root, self.backup).exit_code == 0

    def restore_a_fresh_backup(self):
        self.back_up()
        self._restore(with_history=False)

    def restore_an_older_backup(self):
        """As the manual says, the old ledger's history goes into the restored project."""
        if self.backup:
            self._restore(with_history=True)
            # The history holds answers. It does not say which of them came in which file.
            self.copyable, self.resendable, self.old_sheets = [], [], []
            self.sheet, self.export, self.sheet_name = {}, {}, self._name("csv")

    def check(self):
        if not self.delayed:
            assert self.desk.labels() == self.expected(), self.steps

    def _restore(self, *, with_history):
        self.desk.close()
        old, root = self.folder / self._name("old"), self.desk.project.root
        root.rename(old)
        shutil.copytree(self.backup, root)
        if with_history:
            command("export", old, "--history", "-o", root / "labelled" / self._name("jsonl"))
        self.desk.open()
        self.desk.look()
        self._attach()

    def _attach(self):
        self.desk.ledger._db.execute("PRAGMA synchronous = OFF")
        self.workers = PretendWorkers(self.desk)
        self.rounds = self.desk.scheduler(self.workers)

    def _any(self):
        """Mostly about an item that has been answered, by someone who has answered it."""
        if not self.said:
            return self._new()
        item, person, _ = self.random.choice(self.said)
        person = self.random.choice([person, person, *PEOPLE])
        return item, person, self.random.choice(WORDS)

    def _new(self):
        return self.unseen.pop(), self.random.choice(PEOPLE), self.random.choice(WORDS[:3])

    def _say(self, *answers):
        self.said += answers
        return answers

    def _edit(self, table):
        """Change a row, and add some."""
        if table:
            key = self.random.choice(list(table)[1:])
            table[key] = self.random.choice([word for word in WORDS if word != table[key]])
            self._say((*key, table[key]))
        for item, person, word in self._say(*(self._new() for _ in range(1 if table else 2))):
            table[item, person] = word

    def _rows(self, table):
        return [record((*key, word)) for key, word in table.items()]

    def _now(self, ahead=timedelta()):
        return (datetime.now(UTC) + ahead).isoformat()

    def _name(self, extension):
        self.names += 1
        return f"{self.random.choice('abcxyz')}-{self.names}.{extension}"

    def _deliver(self, records):
        if self.random.random() < 0.5:
            self.desk.send(*records)
        else:
            self._write(self._name("jsonl"), records)

    def _write(self, name, records, mode="w"):
        if name.endswith(".csv"):
            writer = csv.DictWriter(out := io.StringIO(), ["id", "annotator", "label", "retract"])
            writer.writeheader()
            writer.writerows(records)
            records = out.getvalue()
        self.desk.write(name, records, mode)


STEPS = [
    name
    for name, member in vars(Story).items()
    if callable(member) and name[0] != "_" and name not in ("expected", "check")
]


def record(answer, at=None):
    item, person, word = answer
    said = {"retract": True} if word == "retract" else {"label": word}
    return {"id": item, "annotator": person, **said, **({"at": at} if at else {})}


@pytest.mark.parametrize(
    "seeds", [range(25), pytest.param(range(25, 1000), marks=pytest.mark.slow)], ids=str
)
@pytest.mark.timeout(3600)
def test_labels_follow_what_people_said(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr("aldaemon.service.intake.folder_inbox.SETTLE_SECONDS", 0)
    monkeypatch.setattr(
        "aldaemon.service.intake.folder_watch.FolderWatch._keep_watching", lambda _: None
    )
    stops = 0
    for seed in seeds:
        story = Story(tmp_path / str(seed), seed)
        try:
            for _ in range(45):
                story.steps.append(step := story.random.choice(STEPS))
                getattr(story, step)()
                story.check()
                stops += step == "run_a_round" and bool(story.desk.ledger.progress.state().stop)
            while story.delayed:
                story.let_a_late_answer_arrive()
            story.restart()
            story.check()
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        finally:
            story.desk.close()
        shutil.rmtree(story.folder)
    assert stops, "no story came to a stop"
