"""python -m benchmarks.papers CORPORA: print the tables and draw the plots of the docs."""

from pathlib import Path

import click

from benchmarks.papers import Bench, span_committees, span_defaults, span_tokens, text

_IMAGES = Path(__file__).parents[2] / "docs/methods/images"
_PARTS = {
    "span-committees": span_committees.run,
    "span-defaults": span_defaults.run,
    "span-tokens": span_tokens.run,
    "text": text.run,
}
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("corpora", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), help="Default: all.")
@click.option("--runs", type=_FOLDER, help="Save each run here, and reuse the runs already saved.")
@click.option("--images", type=_FOLDER, default=_IMAGES)
def main(corpora: Path, parts: tuple[str, ...], runs: Path | None, images: Path) -> None:
    """Reproduce the papers' experiments on the corpora in the folder CORPORA."""
    images.mkdir(parents=True, exist_ok=True)
    for part in parts or _PARTS:
        _PARTS[part](Bench(corpora, images, runs))


if __name__ == "__main__":
    main()
