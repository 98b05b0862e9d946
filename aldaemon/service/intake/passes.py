"""Keeping one Prodigy pass from wiping what a pass in another file has settled."""

from contextlib import suppress

import msgspec

from aldaemon.errors import BadRecord, short_repr
from aldaemon.ledger.labels import Answer
from aldaemon.ledger.voting import current_labels, decode_label
from aldaemon.records import Annotation
from aldaemon.service.context import Context
from aldaemon.tools.prodigy.exports import LABELS_OF_PASS, person


def check_wipes_no_pass(annotation: Annotation, answer: Answer, context: Context) -> None:
    """A record does not say what its pass asked for, so the labels of its file stand for that."""
    asked = None
    with suppress(msgspec.DecodeError):
        asked = msgspec.json.decode(str(annotation.extra[LABELS_OF_PASS]).casefold(), type=set[str])
    history = context.ledger.labels.histories([answer.item]).get(answer.item, [])
    if asked is None or answer.label is None or any(map(answer.repeats, history)):
        return
    for given in current_labels(history).answers.values():
        if person(given.annotator) != person(answer.annotator):
            continue
        settled = {name.casefold() for name in context.task.names(decode_label(given.label or ""))}
        # A later pass that found nothing would hide this one.
        is_hidden = not settled and answer.label != "[]" and given.at > (answer.at or given.at)
        if is_hidden or (settled and settled.isdisjoint(asked)):
            raise BadRecord(
                f"this looks like another Prodigy pass over the text than that in "
                f"{short_repr(given.source)}, and one would wipe the other; put all passes in one file, "
                "as `prodigy db-merge` and `db-out` do, or give a correction by the item's id"
            )
