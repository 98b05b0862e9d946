"""Checks of the settings, the pool, the features and the model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.loading import written_values
from aldaemon.config.unused import unused_settings
from aldaemon.doctor.finding import CheckContext, Finding
from aldaemon.encoders import Encoders
from aldaemon.encoders.language import introduce, misfits
from aldaemon.encoders.lookup import needs_download
from aldaemon.errors import AldaemonError, short_repr
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import checked, read_pool
from aldaemon.identity import ShapeCheck, content_digest
from aldaemon.ledger import ledger_if_any
from aldaemon.records import Rejection
from aldaemon.reporting.status import NO_STOPPING_RULE
from aldaemon.reporting.wording import counted
from aldaemon.service.pinning import pool_languages, with_pinned_encoders
from aldaemon.service.pool.holdout import CONFIDENCE_SHARE

_ENOUGH_FOR_A_CONFIDENCE_SET = CONFIDENCE_SHARE * FEWEST_CONFIDENCE_ITEMS


@dataclass
class _Survey:
    digests: dict[str, object] = field(default_factory=dict)
    rejected: int = 0
    first_cause: str = "it is empty"
    shape: ShapeCheck = field(default_factory=ShapeCheck)

    @property
    def distinct(self) -> int:
        return len(set(self.digests.values()))

    def read(self, path: Path, options: ReadOptions) -> None:
        for entry in checked(read_pool(path, options), self.shape):
            if isinstance(entry, Rejection):
                self._reject(entry.line, entry.cause)
                continue
            line, item = entry
            digest = content_digest(item)
            if self.digests.setdefault(item.id, digest) != digest:
                self._reject(line, f"the id {short_repr(item.id)} is used for two texts")

    def _reject(self, line: int, cause: str) -> None:
        if not self.rejected:
            self.first_cause = f"line {line}: {cause}"
        self.rejected += 1


def check_unused_settings(context: CheckContext) -> Iterator[Finding]:
    written = written_values(context.project.config)
    for setting, cause in unused_settings(context.settings, written).items():
        message = f"{setting} has no effect, because {cause}"
        yield Finding("warning", message, "Remove it from aldaemon.toml.")


def check_pool(context: CheckContext) -> Iterator[Finding]:
    settings, status = context.settings, context.status
    pool = _Survey()
    yield from _check_file(context, "pool", settings.pool, pool, is_stored=bool(status.pool))
    if name := settings.confidence_set:
        stored = bool(status.confidence_set)
        survey = _Survey(shape=pool.shape)
        yield from _check_file(context, "confidence_set", name, survey, is_stored=stored)
        # Once the set is stored, the status notes give this warning.
        if not stored and 0 < survey.distinct < FEWEST_CONFIDENCE_ITEMS:
            yield Finding(
                "warning",
                f"{name} is too small to be a confidence set. {NO_STOPPING_RULE}",
                f"Give it {FEWEST_CONFIDENCE_ITEMS} distinct items, or remove the setting.",
            )
    elif not status.round and 0 < pool.distinct < _ENOUGH_FOR_A_CONFIDENCE_SET:
        yield Finding(
            "warning",
            f"the pool is too small to set a confidence set aside. {NO_STOPPING_RULE}",
            f"Give the pool at least {_ENOUGH_FOR_A_CONFIDENCE_SET:,} distinct items, or name a "
            "file in the confidence_set setting.",
        )


def _check_file(
    context: CheckContext, key: str, name: str, survey: _Survey, *, is_stored: bool
) -> Iterator[Finding]:
    try:
        survey.read(context.project.root / name, ReadOptions.of(context.settings))
        if not survey.digests:
            raise AldaemonError(f"{name} holds no usable item: {survey.first_cause}")
    except (AldaemonError, OSError) as error:
        remedy = f"Correct the file, or set `{key}` in aldaemon.toml to another one."
        if is_stored:
            yield Finding("warning", str(error), f"The ledger still has its items. {remedy}")
        else:
            yield Finding("fault", str(error), remedy)
        return
    items = counted(len(survey.digests), "item")
    yield Finding("ok", f"{name} has {items}, of which {survey.distinct:,} are distinct")
    if survey.rejected:
        yield Finding(
            "warning",
            f"{name}: {counted(survey.rejected, 'record')} cannot be used. The first is on "
            f"{survey.first_cause}",
            "Correct those records. The others will be used in any case.",
        )


def check_features(context: CheckContext) -> Iterator[Finding]:
    features = context.settings.features
    if features.kind is None:
        yield Finding("warning", "the features cannot be checked without a readable pool")
    elif not features.uses_embeddings:
        yield Finding("ok", f'the project uses "{features.kind}"')
    else:
        yield from _check_encoders(context)


def _check_encoders(context: CheckContext) -> Iterator[Finding]:
    settings, root = context.settings, context.project.root
    with ledger_if_any(context.project.ledger) as ledger:
        recipe = with_pinned_encoders(root, settings, ledger).recipe()
        languages = pool_languages(root, settings, ledger, afresh=True)
    encoders = Encoders(recipe, root)
    if any(needs_download(choice, root) for choice in encoders.choices):
        yield Finding(
            "warning",
            f"the project will use {introduce(recipe, root)}",
            'Without a network, set features.encoder to a folder or features.kind to "words".',
        )
    else:
        names, width = recipe.features.encoders, sum(part.width for part in encoders.parts)
        works = "encoder {} works" if len(names) == 1 else "encoders {} work"
        yield Finding("ok", f"the {works.format(' and '.join(names))}, with {width:,} dimensions")
        if encoders.are_fine_tuned(has_local_workers=settings.workers.count > 0):
            yield Finding("ok", "an encoder will be fine-tuned as the labels grow")
    for cause in misfits(recipe, root, languages):
        yield Finding("warning", cause, "Changing the encoder restarts the confidence curve.")


def check_classifier(context: CheckContext) -> Iterator[Finding]:
    model = context.settings.model
    if model.is_imported:
        from aldaemon.learning.models.imported import check_model

        check_model(context.settings.recipe())
    checked = ", which can be trained and stored" if model.is_imported else ""
    yield Finding("ok", f"the project uses {model.kind}{checked}")


def check_compiled_loops(_: CheckContext) -> Iterator[Finding]:
    from aldaemon.learning.compiled import can_cache

    if not can_cache():
        yield Finding(
            "warning",
            "this user has nowhere to keep compiled code, so each worker compiles it again",
            "Set NUMBA_CACHE_DIR to a folder that only this user can write to.",
        )


def repeat_notes(context: CheckContext) -> Iterator[Finding]:
    return (Finding("warning", note) for note in context.status.notes)
