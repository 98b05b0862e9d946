"""python -m benchmarks.speed CORPORA [PART] [--only NAME]"""

import tempfile
from pathlib import Path

import click

from benchmarks.speed import growth, rounds, throughput

PARTS = {"rounds": rounds.run, "growth": growth.run, "throughput": throughput.run}


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("part", type=click.Choice(list(PARTS)), required=False)
@click.option("--only", default="", help="One workload of `rounds`, or one pool size.")
def main(corpora: Path, part: str | None, only: str) -> None:
    """Time the real service. Run it on an idle machine."""
    for name in [part] if part else PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](corpora, Path(scratch), only)


main()
