"""All the runs that one `simulate` command asks for, with progress on a terminal."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from aldaemon.config.settings import Recipe
from aldaemon.encoders.cache import CachedEmbed
from aldaemon.errors import AldaemonError
from aldaemon.learning.models import check_model
from aldaemon.simulation.comparison import record_baseline
from aldaemon.simulation.inputs import Inputs
from aldaemon.simulation.recording import record
from aldaemon.simulation.replay import Material
from aldaemon.simulation.runs import Run, Step
from aldaemon.simulation.tokens import by_token


def run_all(
    inputs: Inputs,
    strategies: Sequence[str],
    seeds: int | None,
    max_labels: int | None,
    *,
    past_stop: bool,
) -> list[Run]:
    """One run or, if strategies or seeds are asked for, all of them and a random baseline."""
    first = inputs.recipe()
    names = list(dict.fromkeys(strategies or [first.selection.strategy]))
    rivals = [name for name in names if name != "random"]
    with_baseline = bool(rivals and (strategies or seeds))
    plan = {
        seed: [inputs.recipe(seed=seed, selection={"strategy": name}) for name in rivals or names]
        for seed in range(first.seed, first.seed + (seeds or 1))
    }
    first = plan[first.seed][0]
    check_model(first)
    runs: list[Run] = []
    with _Display() as display:
        material = _featurise(first, inputs, display)
        total = min(len(material.pool.matrix), max_labels or len(material.pool.matrix))
        for recipes in plan.values():
            done = [
                record(
                    each, material, max_labels, past_stop=past_stop, watch=display.of(each, total)
                )
                for each in recipes
            ]
            _require_models(done)
            if with_baseline:
                baseline = _at_random(recipes[0])
                watch = display.of(baseline, total)
                done.append(record_baseline(baseline, material, done, max_labels, watch))
            runs += done
        display.show("training on the whole pool")
        full_score = material.full_score(first)
    for run in runs:
        run.full_score = full_score
    return runs


def _featurise(recipe: Recipe, inputs: Inputs, display: "_Display") -> Material:
    def embedded(done: int, total: int) -> None:
        display.show("embedding", done, total)

    display.show("making features")
    embed = (
        CachedEmbed(recipe.features, Path(), embedded) if recipe.features.uses_embeddings else None
    )
    return by_token(recipe, Material.featurise(recipe, inputs.pool, inputs.test, embed))


def _at_random(recipe: Recipe) -> Recipe:
    """The same model, with no rule that needs another strategy."""
    selection = recipe.selection.model_copy(update={"strategy": "random"})
    stopping = recipe.stopping.model_copy(update={"rules": ["confidence"]})
    return recipe.model_copy(update={"selection": selection, "stopping": stopping})


def _require_models(runs: Sequence[Run]) -> None:
    if not all(run.steps for run in runs):
        raise AldaemonError(
            "all the labels drawn were the same, so no model was trained; "
            "allow more with --max-labels or stopping.budget"
        )


class _Display(Progress):
    """One line on standard error, if that is a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[detail]}", markup=False),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )

    def show(self, doing: str, done: int = 0, total: int | None = None, more: str = "") -> None:
        if not self.tasks or self.tasks[0].description != doing:
            for task in self.task_ids:
                self.remove_task(task)
            self.add_task(doing, total=total, detail="")
        detail = f"{done:,}/{total:,}{more}" if total else ""
        self.update(self.task_ids[0], completed=done, total=total, detail=detail)

    def of(self, recipe: Recipe, total: int) -> Callable[[Step], None]:
        doing = f"{recipe.selection.strategy}, seed {recipe.seed}"
        return lambda step: self.show(doing, step.point.size, total, f", score {step.score:.3f}")
