"""The speed of reading annotations, of word features and of the commands."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec
from sklearn.feature_extraction.text import TfidfVectorizer

from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import read_pool
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.round_types import SPACE_SAMPLE_ITEMS
from aldaemon.ledger import Ledger
from aldaemon.records import Rejection
from benchmarks import print_table
from benchmarks.speed.rig import Rig, milliseconds, rig_for, timed
from benchmarks.speed.workloads import Workload, spliced

ANNOTATIONS = 50_000


def run(corpora: Path, scratch: Path, only: str = "") -> None:
    workload = spliced(corpora, int(only or 1_000_000), scratch, 5000)
    with rig_for(workload) as rig, rig.running():
        rig.warm_up()
        print_table(("Command", "Seconds"), _commands(rig))
        print_table(("Intake", "Annotations a second"), _intake(rig))
    print_table(("Word features of the pool, one core", "Seconds"), _features(workload))


def _commands(rig: Rig) -> Iterator[tuple[str, str]]:
    script, folder = Path(sys.executable).with_name("aldaemon"), str(rig.project.root)
    for words, repeats in (
        (["--help"], 9),
        (["status", folder], 9),
        (["status", folder, "--json"], 9),
        (["export", folder], 3),
        (["report", folder, "-o", f"{folder}/report.html"], 3),
        (["doctor", folder], 1),
        (["review", folder], 1),
        (["predict", folder], 1),
        (["backup", folder, f"{folder}-backup"], 1),
    ):
        call = partial(subprocess.run, [script, *words], stdout=subprocess.DEVNULL, check=True)
        seconds = milliseconds([timed(call) for _ in range(repeats)]) / 1000
        yield f"`{words[0]}{' --json' if '--json' in words else ''}`", f"{seconds:.2f}"


def _intake(rig: Rig) -> Iterator[tuple[str, str]]:
    """Time each route from sending the first annotation until the last is in the ledger."""

    def by_stream(lines: list[bytes], each: int) -> None:
        for start in range(0, len(lines), 1000):
            pipeline = rig.redis.pipeline(transaction=False)
            for at in range(start, start + 1000, each):
                payload = b"[%b]" % b",".join(lines[at : at + each]) if each > 1 else lines[at]
                pipeline.xadd(rig.keys.annotations, {"json": payload})
            pipeline.execute()

    def by_file(lines: list[bytes]) -> None:
        (rig.project.labelled / "many.jsonl").write_bytes(b"\n".join([*lines, b""]))

    routes: dict[str, Callable[[list[bytes]], None]] = {
        "stream, one an entry": partial(by_stream, each=1),
        "stream, 100 an entry": partial(by_stream, each=100),
        "one JSONL file": by_file,
    }
    for number, (route, send) in enumerate(routes.items(), 1):
        ids = map(str, range(number * ANNOTATIONS, (number + 1) * ANNOTATIONS))
        lines = [msgspec.json.encode(rig.workload.answer(item_id)) for item_id in ids]
        expected, started = _stored(rig) + ANNOTATIONS, time.perf_counter()
        send(lines)
        while _stored(rig) < expected:
            time.sleep(0.02)
        yield route, f"{ANNOTATIONS / (time.perf_counter() - started):,.0f}"
        time.sleep(3)  # the round that follows


def _stored(rig: Rig) -> int:
    with Ledger(rig.project.ledger) as ledger:
        return ledger.labels.last_seq()


def _features(workload: Workload) -> Iterator[tuple[str, str]]:
    entries = read_pool(workload.pool, ReadOptions("single-label"))
    items = [entry[1] for entry in entries if not isinstance(entry, Rejection)]
    texts = [item.text for item in items]
    WordSpace.fit(items[:10]).transform(items[:10])
    for name, work in {
        "aldaemon, words and pairs": lambda: WordSpace.fit(items[:SPACE_SAMPLE_ITEMS]).transform(
            items
        ),
        "`TfidfVectorizer()`, words only": lambda: TfidfVectorizer().fit_transform(texts),
        "`TfidfVectorizer(ngram_range=(1, 2))`": lambda: TfidfVectorizer(
            ngram_range=(1, 2)
        ).fit_transform(texts),
    }.items():
        yield name, f"{timed(work):.1f}"
