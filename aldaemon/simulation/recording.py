"""Running one recipe over a corpus, to its stop or beyond."""

from collections.abc import Callable

from aldaemon.config.settings import Recipe
from aldaemon.simulation.judging import Judge
from aldaemon.simulation.replay import Material, replay
from aldaemon.simulation.runs import Run, Step


def record(
    recipe: Recipe,
    material: Material,
    max_labels: int | None = None,
    *,
    past_stop: bool = False,
    watch: Callable[[Step], bool | None] | None = None,
) -> Run:
    """`watch` sees each step, and may end the run by returning true.

    The run has no `full_score`: `material.full_score(recipe)` gives it, once for many runs.
    """
    run = Run(recipe.model_dump(), len(material.pool.matrix), [])
    follower = Judge(recipe.stopping, run.pool)
    for step in replay(recipe, material, max_labels, past_budget=past_stop):
        run.steps.append(step)
        if not past_stop:
            follower.see(step)
        if (watch and watch(step)) or follower.judgement.stop:
            break
    return run
