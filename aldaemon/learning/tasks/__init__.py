"""Tasks: how each kind of label is checked, encoded, scored and decoded."""

from aldaemon.config.settings import Recipe
from aldaemon.learning.tasks.classification import MultiLabel, SingleLabel
from aldaemon.learning.tasks.spans import Spans, TokenTags
from aldaemon.learning.tasks.task import Prediction, Task

__all__ = ["Prediction", "Task", "task_for"]


def task_for(recipe: Recipe) -> Task:
    if recipe.task == "spans":
        return TokenTags() if recipe.selection.unit == "token" else Spans()
    return SingleLabel() if recipe.task == "single-label" else MultiLabel()
