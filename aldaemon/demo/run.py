"""Runs the demo, showing its progress and then what the stop saved."""

import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shlex import quote

import msgspec
from redis import RedisError
from rich.console import Console
from rich.live import Live
from rich.text import Text

from aldaemon.config.loading import merged, parse_assignments, validated
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.config.template import commented_config
from aldaemon.demo.annotator import Script, annotate, digits, from_corpus
from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from aldaemon.reporting.status import Status
from aldaemon.reporting.terminal import printable
from aldaemon.transport.connection import configured_url, connect
from aldaemon.transport.keys import Keys

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 60
_LOG = "daemon.log"
_INTRODUCTION = """\
In each round, a script labels the batch that aldaemon chose, and the model is retrained.
Confidence is the model's mean certainty on items that are set aside; it is not accuracy.
"""


def run_demo(corpus: Path | None, keep: Path | None, assignments: Sequence[str]) -> None:
    started = time.monotonic()
    console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    script = from_corpus(corpus) if corpus else digits()
    values = {"name": "demo", "pool": "pool.jsonl", **script.settings}
    values = merged(values, parse_assignments(assignments))
    url = configured_url(validated(Settings, values, source="--set"))
    with ExitStack() as closing:
        if url and values["name"] == "demo":  # on a shared server, each run needs its own streams
            values["name"] = f"demo-{secrets.token_hex(4)}"
            if not keep:
                closing.callback(_remove_streams, url, values["name"])
        scratch = closing.enter_context(tempfile.TemporaryDirectory(prefix="aldaemon-"))
        project = Project((keep or Path(scratch)).resolve())
        project.root.mkdir(parents=True, exist_ok=True)
        if any(project.root.iterdir()):
            raise AldaemonError(f"{keep} is not empty; --keep needs a new folder")
        pool = msgspec.json.Encoder().encode_lines([item.record() for item in script.items])
        (project.root / "pool.jsonl").write_bytes(pool)
        project.config.write_text(commented_config(values), encoding="utf-8")
        console.print(printable(script.title), style="bold")
        console.print(_INTRODUCTION)
        status = _run_to_the_stop(console, project, script)
        for line in _summary(project, script, status):
            console.print(printable(line))
    console.print(f"The demo took {time.monotonic() - started:.0f} s.")
    if keep:
        console.print(printable(f"To see the project, run: aldaemon status {quote(str(keep))}"))


def _remove_streams(url: str, name: str) -> None:
    with suppress(RedisError), connect(url) as redis:
        redis.delete(*Keys(name).lasting)


@contextmanager
def running_daemon(project: Project) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "aldaemon", "run", str(project.root)]
    with (project.root / _LOG).open("wb") as log:
        daemon = subprocess.Popen(command, stderr=log)
    try:
        yield daemon
    finally:
        daemon.terminate()
        daemon.wait()


def _run_to_the_stop(console: Console, project: Project, script: Script) -> Status:
    shown = 0
    with running_daemon(project) as daemon, Live(console=console, transient=True) as display:
        for status in annotate(project, script):
            if daemon.poll() is not None:
                raise AldaemonError(_cause_of_exit(project.root / _LOG))
            display.update(_progress(status))
            for point in status.history[shown:]:
                is_fall = status.falls and point is status.history[-1]
                falls = f"  fall {status.falls}" if is_fall else ""
                console.print(
                    f"round {point.round:>3}  {point.labelled:>6,} labels  "
                    f"confidence {point.confidence:.4f}{falls}"
                )
            shown = len(status.history)
    return status


def _cause_of_exit(log: Path) -> str:
    line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    with suppress(msgspec.DecodeError, KeyError):
        return str(msgspec.json.decode(line, type=dict)["cause"])
    return f"the daemon exited: {line or 'it logged no cause'}"


def _sparkline(status: Status) -> str:
    values = [point.confidence for point in status.history]
    if (last := len(values) - 1) >= _CURVE_WIDTH:
        values = [values[last * step // (_CURVE_WIDTH - 1)] for step in range(_CURVE_WIDTH)]
    low, high = min(values, default=0), max(values, default=0)
    scale = (len(_BARS) - 1) / (high - low) if high > low else 0
    return "".join(_BARS[round((value - low) * scale)] for value in values)


def _progress(status: Status) -> Text:
    if status.daemon and status.daemon.featurised:
        return Text("Computing features: {:,} of {:,} items".format(*status.daemon.featurised))
    if not status.history:
        return Text("Starting the daemon. The first run takes longer, because it compiles code…")
    return Text(_sparkline(status), "cyan")


def _summary(project: Project, script: Script, status: Status) -> list[str]:
    assert status.stop is not None
    with Ledger(project.ledger) as ledger:
        pool, saved, _ = ledger.statistics.pool_counts()
    lines = [
        "",
        f"Confidence by round: {_sparkline(status)}",
        f"Stop: {status.stop['reason']}. {status.stop['message']}",
        f"{saved:,} of the pool's {pool:,} items ({saved / pool:.0%}) were left unlabelled.",
    ]
    return [*lines, *_scores(project, script)]


def _scores(project: Project, script: Script) -> list[str]:
    """Compare with labelling the whole pool, which is possible since the script has all labels."""
    from aldaemon.artifacts.features import stored_features
    from aldaemon.learning.trained import Trained
    from aldaemon.predictor import load_model

    with Ledger(project.ledger) as ledger:
        rows = ledger.items.reserved("confidence")
        held = [stored.item for stored in ledger.items.at_rows(rows)]
        rest = sorted(set(range(ledger.items.row_count())).difference(rows))
        pool = [stored.item for stored in ledger.items.at_rows(rest)]
    is_known = held and all(item.id in script.labels for item in held)
    if not (is_known and project.model("last").exists()):
        return []
    model = load_model(project.root)
    if (corpus := stored_features(project, model.space_name)) is None:
        return []
    whole = Trained.fit(model.recipe, corpus.take(rest), [script.labels[item.id] for item in pool])
    truth, block = [script.labels[item.id] for item in held], corpus.take(rows)
    ours = whole.task.score(truth, model.trained.suggest(block)[0])
    best = whole.task.score(truth, whole.suggest(block)[0])
    return [
        f"On the {len(held):,} items that were set aside, the model scores {ours:.3f}. "
        f"With all the other items labelled, it would score {best:.3f}."
    ]
