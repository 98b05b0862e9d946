"""The demo as the user sees it: live progress, then what the stop saved."""

import secrets
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from shlex import quote

import msgspec
from rich.console import Console
from rich.live import Live
from rich.text import Text

from aldaemon.config.loading import merged, parse_assignments, validated
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.config.template import commented_config
from aldaemon.demo.script import Script, digits, from_corpus
from aldaemon.demo.stage import annotate, remove_streams, running_daemon
from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from aldaemon.reporting.status import Status
from aldaemon.reporting.terminal import printable
from aldaemon.reporting.text_curve import sparkline
from aldaemon.transport.connection import configured_url


def show(corpus: Path | None, keep: Path | None, assignments: Sequence[str]) -> None:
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
                closing.callback(remove_streams, url, values["name"])
        scratch = closing.enter_context(tempfile.TemporaryDirectory(prefix="aldaemon-"))
        project = Project((keep or Path(scratch)).resolve())
        project.root.mkdir(parents=True, exist_ok=True)
        if any(project.root.iterdir()):
            raise AldaemonError(f"{keep} is not empty; --keep needs a new folder")
        pool = msgspec.json.Encoder().encode_lines([item.record() for item in script.items])
        (project.root / "pool.jsonl").write_bytes(pool)
        project.config.write_text(commented_config(values), encoding="utf-8")
        console.print(printable(script.title), style="bold")
        with running_daemon(project) as daemon:
            status = _follow(console, annotate(project, script, daemon))
        for line in _summary(project, script, status):
            console.print(printable(line))
    console.print(f"Took {time.monotonic() - started:.0f} s.")
    if keep:
        console.print(printable(f"Look around with: aldaemon status {quote(str(keep))}"))


def _follow(console: Console, statuses: Iterable[Status]) -> Status:
    shown = 0
    with Live(console=console, transient=True) as live:
        for status in statuses:
            live.update(_progress(status))
            for point in status.history[shown:]:
                is_fall = status.falls and point is status.history[-1]
                falls = f"  fall {status.falls}" if is_fall else ""
                console.print(
                    f"round {point.round:>3}  {point.labelled:>6,} labels  "
                    f"confidence {point.confidence:.4f}{falls}"
                )
            shown = len(status.history)
    return status


def _progress(status: Status) -> Text:
    if status.daemon and status.daemon.featurised:
        return Text("Featurising: {:,} of {:,} items".format(*status.daemon.featurised))
    if not status.history:
        return Text("Starting the daemon, its workers and Redis (a first run also compiles)…")
    return Text(sparkline([point.confidence for point in status.history], 60), "cyan")


def _summary(project: Project, script: Script, status: Status) -> list[str]:
    assert status.stop is not None
    with Ledger(project.ledger) as ledger:
        pool, saved, _ = ledger.statistics.pool_counts()
    lines = [
        "",
        sparkline([point.confidence for point in status.history], 60),
        f"Stop: {status.stop['reason']}. {status.stop['message']}",
        f"Labels saved: {saved:,} of {pool:,} ({saved / pool:.0%}).",
    ]
    return [*lines, *_scores(project, script)]


def _scores(project: Project, script: Script) -> list[str]:
    """Only a script knows the confidence set's labels, and what the whole pool would have given."""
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
        f"Score on the {len(held):,} items set aside: {ours:.3f}, against {best:.3f} had the "
        "whole pool been labelled."
    ]
