"""Recording runs: one recipe on a corpus, or all that a `simulate` command asks for."""

from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.encoders.cache import CachedEmbed
from aldaemon.errors import AldaemonError
from aldaemon.learning.models.imported import check_model
from aldaemon.learning.round_types import FEWEST_LABELS_TO_TUNE
from aldaemon.learning.trained import Trained
from aldaemon.simulation.inputs import Inputs
from aldaemon.simulation.judging import Judge, final_mark
from aldaemon.simulation.replay import Material, by_token, replay
from aldaemon.simulation.runs import Run, Step


def record(
    recipe: Recipe,
    material: Material,
    max_labels: int | None = None,
    *,
    past_stop: bool = False,
    watch: Callable[[Step], bool | None] | None = None,
    fine_tune: bool = False,
) -> Run:
    """Run one recipe to its stop, or past it. `watch` can end the run by returning true.

    The run's `full_score` is left unset, since one call to `material.full_score` serves many runs.
    """
    run = Run(recipe.model_dump(), len(material.pool.matrix), [])
    follower = Judge(recipe.stopping, run.pool)
    last = deque[tuple[Trained, list[int]]](maxlen=1)
    for step in replay(
        recipe,
        material,
        max_labels,
        past_budget=past_stop,
        on_model=lambda *model: last.append(model),
    ):
        run.steps.append(step)
        if not past_stop:
            follower.see(step)
        if (watch and watch(step)) or follower.judgement.stop:
            break
    if fine_tune and last and len(last[0][1]) >= FEWEST_LABELS_TO_TUNE:
        run.fine_tuned = material.fine_tuned(*last[0])
    return run


def record_baseline(
    recipe: Recipe,
    material: Material,
    others: Sequence[Run],
    max_labels: int | None,
    watch: Callable[[Step], None],
) -> Run:
    """Select at random until the run matches both the size and the score of the `others`."""
    largest_size = max(run.steps[-1].point.size for run in others)
    best_score = max(final_mark(run).score for run in others)
    reached = False

    def matched(step: Step) -> bool:
        nonlocal reached
        watch(step)
        reached = reached or step.score >= best_score
        return reached and step.point.size >= largest_size

    return record(recipe, material, max_labels, past_stop=True, watch=matched)


def run_all(
    inputs: Inputs,
    strategies: Sequence[str],
    seeds: int | None,
    max_labels: int | None,
    *,
    past_stop: bool,
) -> list[Run]:
    """Record one run or, given strategies or seeds, each of those and a random baseline."""
    first = inputs.recipe()
    names = list(dict.fromkeys(strategies or [first.selection.strategy]))
    others = [name for name in names if name != "random"]
    with_baseline = bool(others and (strategies or seeds))
    plan = {
        seed: [inputs.recipe(seed=seed, selection={"strategy": name}) for name in others or names]
        for seed in range(first.seed, first.seed + (seeds or 1))
    }
    first = plan[first.seed][0]
    check_model(first)
    # Single tokens are not items that an encoder could be tuned on.
    can_tune = first.features.uses_embeddings and first.selection.unit != "token"
    fine_tune = can_tune and Encoders(first, Path()).are_fine_tuned()
    runs: list[Run] = []
    with _Display() as display:
        material = _featurise(first, inputs, display)
        total = min(len(material.pool.matrix), max_labels or len(material.pool.matrix))
        for recipes in plan.values():
            done = [
                record(
                    each,
                    material,
                    max_labels,
                    past_stop=past_stop,
                    watch=display.of(each, total),
                    fine_tune=fine_tune,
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
    items = len(inputs.pool) + len(inputs.test)
    display.show("making features")
    embed = None
    if recipe.features.uses_embeddings:
        embed = CachedEmbed(
            recipe, Path(), lambda done: display.show("embedding", min(done, items), items)
        )
    return by_token(recipe, Material.featurise(recipe, inputs.pool, inputs.test, embed))


def _at_random(recipe: Recipe) -> Recipe:
    """Return the recipe with random selection, and without rules that need another strategy."""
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
    """A one-line progress bar on standard error, shown only on a terminal."""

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
