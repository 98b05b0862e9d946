"""Checks of what is learnt from, and with what."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.loading import written_values
from aldaemon.config.unused import unused_settings
from aldaemon.doctor.finding import CheckContext, Finding
from aldaemon.encoders.lookup import locate, needs_download
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import read_pool
from aldaemon.identity import check_shape, content_digest
from aldaemon.records import Item, Rejection
from aldaemon.reporting.wording import counted
from aldaemon.service.pool.holdout import CONFIDENCE_SHARE

_ENOUGH_FOR_A_CONFIDENCE_SET = CONFIDENCE_SHARE * FEWEST_CONFIDENCE_ITEMS
_NO_RULE = "only the budget or the end of the pool can stop this project"


@dataclass
class _Survey:
    digests: dict[str, object] = field(default_factory=dict)
    bad: int = 0
    first_fault: str = "it is empty"
    like: Item | None = None

    @property
    def distinct(self) -> int:
        return len(set(self.digests.values()))

    def read(self, path: Path, options: ReadOptions) -> None:
        for entry in read_pool(path, options):
            if isinstance(entry, Rejection):
                self._refuse(entry.line, entry.cause)
                continue
            line, item = entry
            self.like = self.like or item
            try:
                check_shape(item, self.like)
            except BadRecord as error:
                self._refuse(line, str(error))
                continue
            digest = content_digest(item)
            if self.digests.setdefault(item.id, digest) != digest:
                self._refuse(line, f"the id {short_repr(item.id)} is used for two texts")

    def _refuse(self, line: int, cause: str) -> None:
        if not self.bad:
            self.first_fault = f"line {line}: {cause}"
        self.bad += 1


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
        survey = _Survey(like=pool.like)
        yield from _check_file(context, "confidence_set", name, survey, is_stored=stored)
        # Once it is stored, a note of `status` says this.
        if not stored and 0 < survey.distinct < FEWEST_CONFIDENCE_ITEMS:
            yield Finding(
                "warning",
                f"{name} is too small a confidence set to trust, so {_NO_RULE}",
                f"Bring it to {FEWEST_CONFIDENCE_ITEMS} distinct items, or leave the setting out.",
            )
    elif not status.round and 0 < pool.distinct < _ENOUGH_FOR_A_CONFIDENCE_SET:
        yield Finding(
            "warning",
            f"the pool is too small to set a confidence set aside, so {_NO_RULE}",
            f"Bring the pool to {_ENOUGH_FOR_A_CONFIDENCE_SET:,} distinct items, or name a "
            "confidence_set file.",
        )


def _check_file(
    context: CheckContext, key: str, name: str, survey: _Survey, *, is_stored: bool
) -> Iterator[Finding]:
    try:
        survey.read(context.project.root / name, ReadOptions.of(context.settings))
        if not survey.digests:
            raise AldaemonError(f"{name} holds no usable item: {survey.first_fault}")
    except (AldaemonError, OSError) as error:
        remedy = f"Mend the file, or set `{key}` in aldaemon.toml to another."
        if is_stored:
            yield Finding("warning", str(error), f"The ledger has its earlier items. {remedy}")
        else:
            yield Finding("fault", str(error), remedy)
        return
    items = counted(len(survey.digests), "item")
    yield Finding("ok", f"{name}: {items}, {survey.distinct:,} distinct")
    if survey.bad:
        yield Finding(
            "warning",
            f"{name}: {counted(survey.bad, 'record')} cannot be used; first, {survey.first_fault}",
            "Mend those records. The others are used all the same.",
        )


def check_features(context: CheckContext) -> Iterator[Finding]:
    features, root = context.settings.recipe().features, context.project.root
    if features.kind is None:
        yield Finding("warning", "not checked: their kind depends on the pool")
    elif not features.uses_embeddings:
        yield Finding("ok", features.kind)
    elif needs_download(features, root):
        yield Finding(
            "warning",
            f"the sentence model {short_repr(features.encoder)} is not on this machine; the first run "
            "downloads it",
            'Without a network, set features.encoder to a folder or features.kind to "words".',
        )
    else:
        from aldaemon.encoders.encoder import Encoder

        dimensions = Encoder(locate(features, root), features).dimensions
        yield Finding("ok", f"{features.kind}; {features.encoder} runs, {dimensions} dimensions")


def check_classifier(context: CheckContext) -> Iterator[Finding]:
    model = context.settings.model
    if model.is_imported:
        from aldaemon.learning.models.imported import check_model

        check_model(context.settings.recipe())
    yield Finding("ok", model.kind + (" trains, and can be stored" if model.is_imported else ""))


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
