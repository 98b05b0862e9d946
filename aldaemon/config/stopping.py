"""Settings for when to stop."""

from typing import Literal, TypeAlias

from pydantic import Field, field_validator

from aldaemon.config.sections import Model, Section, Selection

RuleName: TypeAlias = Literal[
    "confidence", "empty-margin", "low-entropy", "committee-agreement", "stabilising-predictions"
]


class Stopping(Section):
    falls: int = Field(3, ge=1)
    guard: bool = True
    when_settled: bool = False
    budget: int | None = Field(None, ge=1)

    # Which rules apply, and the thresholds of those from other papers.
    rules: list[RuleName] = Field(default=["confidence"], min_length=1)
    combine: Literal["any", "all"] = "any"
    max_entropy: float = Field(0.1, gt=0, le=1)
    committee_kappa: float = Field(0.99, gt=0, le=1)
    stabilising_kappa: float = Field(0.99, gt=0, le=1)
    stabilising_rounds: int = Field(3, ge=1)

    @field_validator("rules", mode="before")
    @classmethod
    def _one_as_a_list(cls, rules: object) -> object:
        return [rules] if isinstance(rules, str) else rules

    def check_rules(self, task: str, model: Model, selection: Selection) -> None:
        for rule in self.rules:
            if why := obstacle(rule, task, model, selection):
                raise ValueError(f'stopping.rules: "{rule}" {why}')


def obstacle(rule: RuleName, task: str, model: Model, selection: Selection) -> str | None:
    """Say why this rule cannot work with these settings, or return None if it can."""
    strategy = f'got "{selection.strategy}"'
    if rule == "committee-agreement" and selection.strategy != "committee":
        return f'compares two models, so it needs selection.strategy = "committee", {strategy}'
    if rule == "empty-margin" and not model.is_svm:
        return (
            'reads an SVM\'s margin, so it needs model.kind = "linear-svm" or "gaussian-svm", '
            f'got "{model.kind}"'
        )
    if rule == "empty-margin" and task == "spans" and selection.unit != "token":
        return "needs the pool ranked by its nearest token, which sentence selection does not do"
    if rule == "low-entropy" and model.is_svm:
        return f'needs probabilities, and "{model.kind}" gives margins; try model.kind = "maxent"'
    if rule in ("empty-margin", "low-entropy") and selection.strategy != "uncertainty":
        return (
            'looks at the least certain items, so it needs selection.strategy = "uncertainty", '
            + strategy
        )
    return None
