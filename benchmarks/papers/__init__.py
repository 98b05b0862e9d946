"""The experiments of the two papers that aldaemon follows, repeated on public corpora."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import print_table


@dataclass(frozen=True)
class Bench:
    """The folders that the experiments read from and write to."""

    corpora: Path
    images: Path
    runs: Path | None  # where recorded runs are cached, if anywhere

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        print(f"### {title}\n")
        print_table(header, rows)
