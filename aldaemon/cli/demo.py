"""`demo`."""

from pathlib import Path

import click

from aldaemon.cli.common import EXISTING_FILE, set_option


@click.command()
@click.argument("corpus", required=False, type=EXISTING_FILE)
@click.option(
    "--keep",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Make the project in this new folder, and leave it there.",
)
@set_option
def demo(corpus: Path | None, keep: Path | None, assignments: tuple[str, ...]) -> None:
    """Watch the real daemon work with a scripted annotator.

    It answers from scikit-learn's handwritten digits, or from the labels in CORPUS.
    """
    from aldaemon.demo.show import show

    show(corpus, keep, assignments)
