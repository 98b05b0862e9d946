"""Recording the defaults in the ledger, so that an upgrade cannot silently change results."""

from pathlib import Path
from typing import Any

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.loading import load_settings
from aldaemon.config.sections import DEFAULTS
from aldaemon.config.settings import Recipe, Settings
from aldaemon.encoders.lookup import cached_versions, locate
from aldaemon.learning.defaults import built_in_values, model_defaults
from aldaemon.ledger import Ledger
from aldaemon.ledger.facts import PinnedEncoder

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
    settings = load_settings(config, defaults)
    settings = settings.pinning("model", model_defaults(settings, DEFAULTS | kinds))
    encoder = ledger.facts.encoder if ledger else None
    if encoder and encoder.asked == _asked(settings):
        return settings.pinning("features", {"revision": encoder.revision, "files": encoder.files})
    return settings


def pin_encoder(root: Path, settings: Settings, ledger: Ledger) -> tuple[Settings, str | None]:
    """Find the sentence model, and keep to its version. Returns its digest too."""
    features = settings.recipe().features
    if not features.uses_embeddings:
        return settings, None
    files = None
    used = (ledger.facts.setting_fingerprints or {}).get(ENCODER_IN_BASIS)
    if used and not (features.revision or features.files):
        versions = cached_versions(features, root)
        files = next((one for one in versions if fingerprint(one.digest) == used), None)
    files = files or locate(features, root)
    if files.revision:
        encoder = PinnedEncoder(_asked(settings), files.revision, list(files.names))
        with ledger.transaction():
            ledger.facts.encoder = encoder
        settings = settings.pinning(
            "features", {"revision": files.revision, "files": encoder.files}
        )
    return settings, files.digest


def pin_defaults(settings: Settings, ledger: Ledger) -> None:
    defaults = Recipe(task=settings.task).model_dump(exclude_none=True, exclude={"task"})
    defaults["features"]["kind"] = settings.features.kind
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
