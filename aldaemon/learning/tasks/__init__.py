"""Tasks: how each kind of label is checked, encoded, scored and decoded."""

from aldaemon.config.settings import Recipe
from aldaemon.learning.tasks.multi_label import MultiLabel
from aldaemon.learning.tasks.single_label import SingleLabel
from aldaemon.learning.tasks.spans import Spans
from aldaemon.learning.tasks.task import Prediction, Task
from aldaemon.learning.tasks.token_tags import TokenTags

__all__ = ["Prediction", "Task", "task_for"]


def task_for(recipe: Recipe) -> Task:
    if recipe.task == "spans":
        return TokenTags() if recipe.selection.unit == "token" else Spans()
    return SingleLabel() if recipe.task == "single-label" else MultiLabel()
