"""Checking a project's settings against its ledger, and recording them there."""

import secrets
import subprocess
import sys
from collections import Counter

import structlog

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.encoders.language import misfits
from aldaemon.errors import ConfigError, short_repr
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import first_item
from aldaemon.learning.defaults import for_pool, names_teach
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.service.jobs.featurising import space_settings
from aldaemon.service.pinning import (
    ENCODER_IN_BASIS,
    load_pinned,
    note_built_in_values,
    pin_defaults,
    pin_encoders,
    pin_languages,
    with_pinned_encoders,
)
from aldaemon.service.state import restart_curve, want_round

log = structlog.get_logger()


def project_settings(project: Project, ledger: Ledger | None) -> Settings:
    """The settings as the daemon uses them, if they fit what the ledger holds."""
    settings = load_pinned(project.config, ledger)
    recorded = ledger.facts.task if ledger and ledger.labels.last_seq() else None
    if recorded not in (None, settings.task):
        raise ConfigError(
            f'{project.config}: task should be "{recorded}", as it was for the labels that this '
            f'project holds, got "{settings.task}"; start a new project for another task'
        )
    if ledger and settings.labels:
        _check_labels_in_use(project, settings, ledger)
    stored = ledger.items.first() if ledger else None
    first = stored or first_item(project.root / settings.pool, ReadOptions.of(settings))
    return for_pool(settings, first.content_kind)


def settle_encoders(
    project: Project, settings: Settings, ledger: Ledger
) -> tuple[Settings, str | None]:
    """Choose, download and pin the encoders. Returns their digest too."""
    root = project.root
    if not settings.features.uses_embeddings:
        return settings.pinning("features", {"fine_tune": None}), None
    languages = pin_languages(root, settings, ledger)
    settings = with_pinned_encoders(root, settings, ledger)
    log.info("encoders", names=settings.features.encoders, languages=languages)
    settings, digest = pin_encoders(root, settings, ledger)
    for cause in misfits(settings.recipe(), root, languages):
        log.warning("encoder_unsuitable", cause=cause)
    return settings, digest


def check_imported_model(settings: Settings) -> None:
    """Find a wrong import path before anyone labels, in a process that may load scikit-learn."""
    if not (settings.model.is_imported and settings.workers.count):
        return
    command = [sys.executable, "-P", "-m", "aldaemon_workers.model_check"]
    recipe = settings.recipe().model_dump_json()
    checked = subprocess.run(command, input=recipe, capture_output=True, text=True, check=False)
    if checked.returncode:
        raise ConfigError(checked.stderr.strip().rpartition("\n")[2])


def record_settings(settings: Settings, encoder: str | None, ledger: Ledger) -> None:
    """Pin the defaults, and restart the curve if a change makes confidences incomparable."""
    learning: dict[str, object] = {
        "task": settings.task,
        "seed": settings.seed,
        "features": space_settings(settings),
        "model": settings.model.model_dump(exclude_none=True),
        "selection.strategy": settings.selection.strategy,
        "confidence_set": settings.confidence_set,
        ENCODER_IN_BASIS: encoder,
    }
    if names_teach(settings):
        learning["labels or their descriptions"] = (
            sorted(settings.labels or ()),
            settings.features.descriptions,
        )
    basis = {key: fingerprint(value) for key, value in learning.items()}
    with ledger.transaction():
        before = ledger.facts.setting_fingerprints
        upgraded = note_built_in_values(settings, ledger)
        if before is None:
            ledger.facts.identity = secrets.token_hex(8)
        elif changed := [key for key in basis if basis[key] != before.get(key)] + upgraded:
            restart_curve(ledger, f"{', '.join(changed)} changed")
            want_round(ledger)
        if not ledger.progress.state().round:
            pin_defaults(settings, ledger)
        ledger.facts.setting_fingerprints = basis
        ledger.facts.task = settings.task
        ledger.facts.name = settings.name
        ledger.facts.recipe = settings.recipe().model_dump()


def _check_labels_in_use(project: Project, settings: Settings, ledger: Ledger) -> None:
    """The model would go on suggesting a label that annotators could no longer give."""
    task, uses = task_for(settings), Counter[str]()
    for label, items in ledger.labels.distinct():
        uses.update(dict.fromkeys(set(task.names(label)).difference(settings.labels or ()), items))
    if uses:
        name, items = uses.most_common(1)[0]
        raise ConfigError(
            f"{project.config}: labels leaves out {short_repr(name)}, which {items:,} of the "
            "labelled items have; keep it in the list until their labels are corrected"
        )
