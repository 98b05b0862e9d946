"""The advice that `status`, `doctor` and the report give."""

from collections.abc import Iterator

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.project import Project
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import MANY_LABELS, RAN_OUT, ProjectState
from aldaemon.reporting.stray_answers import files_with_stray_answers

_NO_RULE = "Only the budget or the end of the pool can stop this project."
_FILES_NAMED = 5


def notes(
    project: Project, ledger: Ledger, loop: ProjectState, confidence_set: int
) -> Iterator[str]:
    if loop.round and not confidence_set:
        yield (
            f"There is no confidence set: the pool is too small to set {FEWEST_CONFIDENCE_ITEMS} "
            f"items aside. {_NO_RULE} To stop on confidence, add items or name a confidence_set "
            "file."
        )
    elif 0 < confidence_set < FEWEST_CONFIDENCE_ITEMS:
        yield (
            f"The confidence set is too small to trust: it holds {confidence_set} of the "
            f"{FEWEST_CONFIDENCE_ITEMS} distinct unlabelled items that a stopping rule needs. "
            f"{_NO_RULE} To stop on confidence, name a larger confidence_set file, or leave the "
            "setting out."
        )
    if loop.stop:
        yield from _on_the_stop(ledger, loop, loop.stop["reason"], loop.stop["labelled"])
    if names := files_with_stray_answers(project, ledger):
        yield _on_stray_answers(names)
    if held := ledger.pool_answers.uncounted():
        from aldaemon.formats.pool_answers import uncounted_answers  # slow to import

        yield uncounted_answers(held.items, held.field, project.root, project.root / held.pool)


def _on_the_stop(ledger: Ledger, loop: ProjectState, reason: str, labelled: int) -> Iterator[str]:
    if reason == "pool_exhausted":
        if left := ledger.statistics.pool_counts().set_aside_unanswered:
            yield (
                f"The confidence set is never sent out, so {left:,} of the pool's items have no "
                "label. `aldaemon predict` gives the model's labels for them."
            )
    elif reason not in RAN_OUT:
        revised = ledger.statistics.revised(loop.round_seq, loop.round_seq).items
        if revised and revised >= MANY_LABELS * labelled:
            yield (
                f"Since the stop, {revised:,} of the labels that it rests on have been corrected "
                "or retracted. `aldaemon resume` goes on, and judges the stop afresh."
            )


def _on_stray_answers(names: list[str]) -> str:
    listed = ", ".join(f"batches/{name}" for name in names[:_FILES_NAMED])
    if len(names) > _FILES_NAMED:
        listed += f" and {len(names) - _FILES_NAMED} more files"
    holds, it = ("holds", "it") if len(names) == 1 else ("hold", "them")
    return f"{listed} {holds} answers, which are not read there. Move {it} to labelled/."
