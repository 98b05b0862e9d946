"""Finds settings that are valid but have no effect, given the other settings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from aldaemon.config.settings import Recipe, Settings
from aldaemon.config.stopping import RuleName

# A table, some of its keys, and the reason why they have no effect.
_Unused = Iterator[tuple[str, Sequence[str], str]]

_RULE_SETTINGS: dict[RuleName, tuple[str, ...]] = {
    "confidence": ("falls",),
    "low-entropy": ("max_entropy",),
    "committee-agreement": ("committee_kappa",),
    "stabilising-predictions": ("stabilising_kappa", "stabilising_rounds"),
}


def unused_settings(
    settings: Recipe, written: Mapping[str, Any], other_rules: Collection[RuleName] = ()
) -> dict[str, str]:
    """Map each setting that the user wrote, and that has no effect, to the reason.

    `written` holds the user's own values, since `settings` also holds the defaults. `other_rules`
    are stopping rules that will be applied although `stopping.rules` does not list them.
    """
    unused = [*_features(settings), *_selection(settings), *_stopping(settings, other_rules)]
    if isinstance(settings, Settings):
        unused += _service(settings)
    return {
        f"{table}.{key}": cause
        for table, keys, cause in unused
        for key in keys
        if key in written.get(table, {})
    }


def _features(recipe: Recipe) -> _Unused:
    features = recipe.features
    if features.kind and not features.uses_embeddings:
        keys = ("encoder", "revision", "files", "prefix", "max_tokens", "fine_tune", "version")
        yield "features", keys, f'features.kind is "{features.kind}", which uses no encoder'


def _selection(recipe: Recipe) -> _Unused:
    selection = recipe.selection
    strategy = f'selection.strategy is "{selection.strategy}"'
    if selection.strategy != "committee":
        keys = ("views", "metric", "min_mentions", "category_weights", "level_weights")
        yield "selection", keys, f'{strategy}, not "committee"'
    if selection.diversify and selection.strategy != "uncertainty":
        yield "selection", ["diversify"], f'{strategy}, not "uncertainty"'
    elif selection.diversify and selection.unit == "token":
        yield "selection", ["diversify"], 'selection.unit is "token"'
    if selection.batch_words:
        yield "selection", ["batch_size"], "selection.batch_words is used instead"


def _stopping(recipe: Recipe, other_rules: Collection[RuleName]) -> _Unused:
    stopping = recipe.stopping
    for rule, keys in _RULE_SETTINGS.items():
        if rule not in stopping.rules and rule not in other_rules:
            yield "stopping", keys, f'stopping.rules does not list "{rule}"'
    if stopping.when_settled and "confidence" not in stopping.rules:
        yield "stopping", ["when_settled"], 'stopping.rules does not list "confidence"'
    elif stopping.when_settled and not stopping.guard:
        yield "stopping", ["when_settled"], "stopping.guard is false"
    if len(set(stopping.rules)) == 1:
        yield "stopping", ["combine"], "stopping.rules lists only one rule"


def _service(settings: Settings) -> _Unused:
    connector, http = settings.connector, settings.http
    if settings.task != "spans":
        yield "files", ["offsets"], f'task is "{settings.task}", not "spans"'
    if not settings.audit.items:
        yield "audit", ["share"], "audit.items is 0"
    if connector:
        yield "rounds", ["lease_seconds"], "items in a connected tool never return to the pool"
        if connector.token_file:
            yield "connector", ["token_env"], "connector.token_file is used instead"
        if connector.kind == "doccano":
            yield "connector", ["question"], "a doccano project has only one question"
    if not http.port:
        yield "http", ["host", "token_env", "token_file"], "http.port is not set"
    elif http.token_file:
        yield "http", ["token_env"], "http.token_file is used instead"
