"""One round's model, apart from its feature space."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from aldaemon.config import Recipe
from aldaemon.learning.arrays import State
from aldaemon.learning.corpus import Block
from aldaemon.learning.models import classifier_state, fit_classifier, restore_classifier
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.tasks import Prediction, Task, task_for
from aldaemon.records import Label


@dataclass
class Trained:
    recipe: Recipe
    classes: tuple[str, ...]
    classifier: Classifier
    committee: tuple[Classifier, ...] = ()

    @classmethod
    def fit(cls, recipe: Recipe, block: Block, labels: list[Label]) -> Self:
        task = task_for(recipe)
        classes = task.classes(labels)
        members = task.encode(block, labels, classes)
        classifier = fit_classifier(
            recipe.model, block.matrix, members, exclusive=task.exclusive, seed=recipe.seed
        )
        return cls(recipe, classes, classifier)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            Recipe.model_validate(state["recipe"]),
            tuple(state["classes"]),
            restore_classifier(state["classifier"]),
            tuple(map(restore_classifier, state["committee"])),
        )

    def state(self) -> State:
        return {
            "recipe": self.recipe.model_dump(),
            "classes": self.classes,
            "classifier": classifier_state(self.classifier),
            "committee": [classifier_state(member) for member in self.committee],
        }

    @cached_property
    def task(self) -> Task:
        return task_for(self.recipe)

    def predict(self, block: Block) -> Prediction:
        return self.task.predict(self.classifier.scores(block.matrix), block, self.classes)

    def suggest(self, block: Block) -> tuple[list[Label], list[float]]:
        """Each item's label and confidence."""
        prediction = self.predict(block)
        labels = self.task.decode(prediction, block, self.classes)
        return labels, self.task.item_confidence(prediction, block).tolist()
