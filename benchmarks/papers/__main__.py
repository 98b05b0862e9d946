"""python -m benchmarks.papers CORPORA: print the tables and draw the plots of the docs."""

from importlib import import_module
from pathlib import Path

import click

from benchmarks.papers.bench import Bench

_HERE = Path(__file__).parent
_FOLDER = click.Path(file_okay=False, path_type=Path)
# A part is a module with `run(bench)`.
_PARTS = [
    path.stem.replace("_", "-")
    for path in sorted(_HERE.glob("*.py"))
    if "\ndef run(" in path.read_text(encoding="utf-8") and path.stem != "__main__"
]


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), help="Default: all.")
@click.option("--runs", type=_FOLDER, help="Keep each run here, and use those already kept.")
@click.option("--images", type=_FOLDER, default=_HERE.parents[1] / "docs/methods/images")
def main(corpora: Path, parts: tuple[str, ...], runs: Path | None, images: Path) -> None:
    """Reproduce the papers' experiments on the corpora in the folder CORPORA."""
    for folder in filter(None, (runs, images)):
        folder.mkdir(parents=True, exist_ok=True)
    for part in parts or _PARTS:
        import_module(f"benchmarks.papers.{part.replace('-', '_')}").run(
            Bench(corpora, images, runs)
        )


if __name__ == "__main__":
    main()
