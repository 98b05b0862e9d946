"""The measurements behind docs/methods/. Run each one with `python -m benchmarks.NAME`."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from aldaemon.simulation import load_runs
from aldaemon.simulation.runs import Run, save_runs


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, ready to paste into the docs."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print(flush=True)


def cached_run(folder: Path | None, name: str, make: Callable[[], Run]) -> Run:
    """Load the run that was saved under this name, or else record it and save it."""
    path = folder / f"{name}.json" if folder else None
    if path and path.exists():
        return load_runs(path)[0]
    started = time.process_time()
    run = make()
    print(f"{name}: {time.process_time() - started:.0f} s", file=sys.stderr)
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        save_runs(path, [run])
    return run
