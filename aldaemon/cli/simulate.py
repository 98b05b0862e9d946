"""`simulate`, which replays a labelled corpus to show what active learning would have saved."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from aldaemon.cli.common import TASKS, set_option
from aldaemon.cli.outputs import check_output

if TYPE_CHECKING:
    from aldaemon.config.settings import Recipe
    from aldaemon.simulation.runs import Run

_FILE = click.Path(dir_okay=False, path_type=Path)
_POSITIVE = click.IntRange(min=1)


def _picture(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("the name should end in .png, .svg or .pdf")
    return path


@click.command()
@click.argument("train", type=_FILE, required=False)
@click.option("--test", type=_FILE, help="Labelled items for the score and the confidence set.")
@click.option("--task", type=TASKS, help="The default is inferred from TRAIN's labels.")
@set_option
@click.option(
    "--max-labels", type=_POSITIVE, metavar="N", help="End after N labels, or N tokens for spans."
)
@click.option("--past-stop", is_flag=True, help="Continue after the stop, to see what it cost.")
@click.option(
    "--seeds", type=_POSITIVE, metavar="N", help="Compare with random selection, over N seeds."
)
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    metavar="NAME",
    help="Compare this strategy with random selection. May be repeated.",
)
@click.option("--rules", is_flag=True, help="Show where each stopping rule would stop.")
@click.option("--record", type=_FILE, help="Save the runs in this file, for --replay.")
@click.option(
    "--replay", type=_FILE, help="Apply the stopping rules to saved runs, instead of TRAIN."
)
@click.option(
    "--plot", type=_FILE, callback=_picture, help="Draw the curves in a .png, .svg or .pdf file."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def simulate(
    train: Path | None,
    test: Path | None,
    task: str | None,
    assignments: tuple[str, ...],
    max_labels: int | None,
    past_stop: bool,
    seeds: int | None,
    strategies: tuple[str, ...],
    rules: bool,
    record: Path | None,
    replay: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Try settings on a corpus that is already labelled.

    TRAIN is used as the pool, and its labels take the place of annotators. The result shows where
    the project would have stopped, and the model's score on --test. No project or Redis is needed.
    """
    from aldaemon.config.loading import parse_assignments
    from aldaemon.simulation.runs import by_strategy, save_runs

    assigned = parse_assignments(assignments)
    # Refuse now what would otherwise fail after a long run.
    for output in filter(None, (record, plot)):
        check_output(output, (train, test))
    if replay:
        if any((train, test, task, max_labels, seeds, strategies)):
            raise click.UsageError(
                "--replay cannot be used with a corpus, --task, --seeds, --strategy or --max-labels"
            )
        runs = _recorded(replay, assigned)
        _warn_of_unused([run.recipe for run in runs], assigned, every_rule=True)
    elif train and test:
        from aldaemon.simulation.inputs import Inputs
        from aldaemon.simulation.recording import run_all

        assigned |= {"task": task} if task else {}
        inputs = Inputs.read(train, test, assigned, lambda text: click.echo(text, err=True))
        names = [name for name in strategies if name != "random"] or strategies
        recipes = [inputs.recipe(selection={"strategy": name}) for name in names]
        _warn_of_unused(recipes or [inputs.recipe()], assigned, every_rule=rules)
        runs = run_all(inputs, strategies, seeds, max_labels, past_stop=past_stop or rules)
    else:
        raise click.UsageError("Give TRAIN and --test TEST, or --replay FILE.")
    _show(runs, rules=rules or bool(replay), as_json=as_json)
    if record:
        save_runs(record, runs)
    if plot:
        from aldaemon.simulation import plots

        plots.plot(by_strategy(runs), plot)


def _warn_of_unused(recipes: list["Recipe"], assigned: dict[str, Any], *, every_rule: bool) -> None:
    """Warn of each setting that has no effect on any of the runs."""
    from aldaemon.config.stopping import RuleName, obstacle
    from aldaemon.config.unused import unused_settings

    def unused_in(recipe: "Recipe") -> dict[str, str]:
        compared = [
            rule
            for rule in get_args(RuleName)
            if every_rule and not obstacle(rule, recipe.task, recipe.model, recipe.selection)
        ]
        return unused_settings(recipe, assigned, compared)

    first, *others = map(unused_in, recipes)
    for setting, cause in first.items():
        if all(setting in other for other in others):
            click.echo(f"Warning: {setting} has no effect, because {cause}.", err=True)


def _recorded(path: Path, assigned: dict[str, Any]) -> list["Run"]:
    from aldaemon.config.loading import merged
    from aldaemon.simulation.runs import load_runs

    if others := sorted(assigned.keys() - {"stopping"}):
        raise click.UsageError(f"--replay can change only stopping.* settings, got {others[0]}")
    runs = load_runs(path)
    # A random baseline keeps its own settings, since some rules cannot be applied to it.
    for run in [run for run in runs if run.recipe.selection.strategy != "random"] or runs:
        run.settings = merged(run.settings, assigned)
    return runs


def _show(runs: list["Run"], *, rules: bool, as_json: bool) -> None:
    from rich.console import Console

    from aldaemon.simulation import summary

    if as_json:
        click.echo(json.dumps(summary.as_json(runs, rules=rules)))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for part in summary.for_people(runs, rules=rules):
        console.print(part)
