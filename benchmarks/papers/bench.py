"""What every part of the reproduction shares: folders, recorded runs and printed tables."""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aldaemon.simulation import Run, load_runs, save_runs
from benchmarks.tables import print_table


@dataclass(frozen=True)
class Bench:
    corpora: Path
    images: Path
    runs: Path | None  # where runs are kept, if anywhere

    def cached(self, name: str, make: Callable[[], Run]) -> Run:
        """The run kept under this name, or else a new one."""
        path = self.runs / f"{name}.json" if self.runs else None
        if path and path.exists():
            return load_runs(path)[0]
        started = time.process_time()
        run = make()
        print(f"{name}: {time.process_time() - started:.0f} s", file=sys.stderr)
        if path:
            save_runs(path, [run])
        return run

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        print(f"### {title}\n")
        print_table(header, rows)
