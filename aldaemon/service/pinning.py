"""Recording the defaults in the ledger, so that an upgrade cannot silently change results."""

from pathlib import Path
from typing import Any

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.loading import load_settings
from aldaemon.config.sections import DEFAULTS, FIRST_FEATURES
from aldaemon.config.settings import Recipe, Settings
from aldaemon.encoders import Encoders, digest_of
from aldaemon.encoders.architectures import check_supported
from aldaemon.encoders.language import (
    ITEMS_DETECTED,
    Languages,
    detect,
    encoders_for,
    with_encoders,
)
from aldaemon.encoders.lookup import cached_versions
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import pool_rows
from aldaemon.learning.defaults import built_in_values, model_defaults
from aldaemon.ledger import Ledger
from aldaemon.ledger.facts import PinnedEncoder
from aldaemon.records import Rejection

ENCODER_IN_BASIS = "the embedding model"

# The values for ledgers that did not record them. They must never change.
_FIRST_MODEL_DEFAULTS: dict[str, dict[str, Any]] = {
    "linear-svm": {"c": 1.0, "loss": "hinge"},
    "linear-svm for sentences": {"c": 3.0, "loss": "squared_hinge"},
    "maxent": {"c": 10.0},
    "bayesian-logistic": {"prior": "gaussian"},
}
_FIRST_BUILT_IN_VALUES = {
    "method": 1,
    "gaussian_svm_method": 1,
    "reference_age": 3,
    "reference_shares": {"recent": 0.8, "half": 0.5},
    "solver_noise": 5e-4,
    "guard_kappa": 0.92,
    "settled_change": 0.0075,
    "steady_kappa": 0.985,
    "settled_kappa": 0.99,
    "settled_wait": 1.75,
    "step": 25,
}


def load_pinned(config: Path, ledger: Ledger | None) -> Settings:
    """The file's settings, over the defaults that held when the project first ran."""
    defaults = ledger.facts.defaults if ledger else None
    kinds = defaults["model"].pop("kinds", _FIRST_MODEL_DEFAULTS) if defaults else {}
    if defaults:
        defaults["features"] = FIRST_FEATURES | defaults["features"]
        defaults["features"].pop("encoder", None)  # it follows from the version
    settings = load_settings(config, defaults)
    return settings.pinning("model", model_defaults(settings, DEFAULTS | kinds))


def with_pinned_encoders(root: Path, settings: Settings, ledger: Ledger | None) -> Settings:
    """Fill in the encoders that the project began with, or else those that suit its language."""

    def default() -> list[str]:
        chosen = (ledger and ledger.facts.chosen_encoders) or {}
        return chosen.get(settings.task) or encoders_for(
            settings.task, pool_languages(root, settings, ledger)
        )

    settings = with_encoders(settings, default)
    encoder = ledger.facts.encoder if ledger else None
    if encoder and encoder.asked == _asked(settings):
        return settings.pinning("features", {"revision": encoder.revision, "files": encoder.files})
    return settings


def pool_languages(
    root: Path, settings: Settings, ledger: Ledger | None, *, afresh: bool = False
) -> Languages:
    if ledger and (rows := ledger.items.row_count()):
        if not afresh and (languages := ledger.facts.languages) is not None:
            return languages
        sample = ledger.items.at_rows(range(0, rows, max(rows // ITEMS_DETECTED, 1)))
        return detect(stored.item for stored in sample)
    entries = pool_rows(root / settings.pool, ReadOptions.of(settings), look_ahead=0)
    return detect(entry[1] for entry in entries if not isinstance(entry, Rejection))


def pin_encoders(root: Path, settings: Settings, ledger: Ledger) -> tuple[Settings, str | None]:
    """Find the encoders' models, and keep to their versions. Returns their digest too."""
    recipe = settings.recipe()
    encoders = Encoders(recipe, root)
    first, *others = encoders.choices
    used = (ledger.facts.setting_fingerprints or {}).get(ENCODER_IN_BASIS)
    if used and not (others or first.revision or first.files):
        versions = cached_versions(first, root)
        if files := next((one for one in versions if fingerprint(one.digest) == used), None):
            encoders.files = [files]
    for files in encoders.files:
        check_supported(files)
    on_hub = {
        choice.name: files
        for choice, files in zip(encoders.choices, encoders.files, strict=True)
        if files.revision
    }
    revisions = {name: str(files.revision) for name, files in on_hub.items()}
    names = {name: list(files.names) for name, files in on_hub.items()}
    pins: dict[str, Any] = {"revision": revisions, "files": names}
    with ledger.transaction():
        ledger.facts.encoder = PinnedEncoder(_asked(settings), revisions, names)
    pins["fine_tune"] = encoders.are_fine_tuned(has_local_workers=settings.workers.count > 0)
    return settings.pinning("features", pins), digest_of(encoders.files)


def pin_languages(root: Path, settings: Settings, ledger: Ledger) -> Languages:
    """Detect the pool's languages once, and record the encoders that they call for."""
    languages = pool_languages(root, settings, ledger)
    chosen = {settings.task: encoders_for(settings.task, languages)}
    with ledger.transaction():
        ledger.facts.languages = languages
        if settings.features.version > 1:
            earlier = ledger.facts.chosen_encoders if ledger.items.row_count() else None
            ledger.facts.chosen_encoders = chosen | (earlier or {})
    return languages


def pin_defaults(settings: Settings, ledger: Ledger) -> None:
    defaults = Recipe(task=settings.task).model_dump(exclude_none=True, exclude={"task"})
    defaults["features"] |= {"kind": settings.features.kind, "version": settings.features.version}
    defaults["model"]["kinds"] = DEFAULTS
    ledger.facts.defaults = defaults


def note_built_in_values(settings: Settings, ledger: Ledger) -> list[str]:
    """Record the constants that no setting controls, and say which of them this release changed."""
    before = ledger.facts.built_in_values or _FIRST_BUILT_IN_VALUES
    ledger.facts.built_in_values = now = built_in_values(settings)
    return [
        f"aldaemon's built-in {name} (from {before[name]} to {value})"
        for name, value in now.items()
        if before.get(name, value) != value
    ]


def _asked(settings: Settings) -> str:
    features = settings.features
    return fingerprint(features.encoder, features.revision, features.files)
