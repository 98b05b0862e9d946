"""Making a batch outstanding, with its event, inside the caller's transaction."""

import time
from collections.abc import Sequence
from typing import Any

import structlog
from msgspec.structs import replace

from aldaemon.formats.batches import offer_record
from aldaemon.ledger import Ledger
from aldaemon.ledger.items import Stored
from aldaemon.records import Offer
from aldaemon.service.context import Context

log = structlog.get_logger()


def publish_batch(
    context: Context, number: int, batch: Sequence[tuple[Stored, Offer]], *, review: bool = False
) -> None:
    ledger = context.ledger
    if not context.settings.connector:  # a tool's answers always carry their text
        batch = _under_clear_ids(ledger, batch)
    sized = [(stored, offer, context.task.size(offer.item)) for stored, offer in batch]
    ledger.outstanding.send(sized, time.time())
    items = [offer_record(offer, context.reading) for _, offer in batch]
    fields: dict[str, Any] = {"round": number, "items": items}
    ledger.events.emit("batch", {**fields, "review": True} if review else fields)
    count = len(batch)
    ledger.after_commit(lambda: log.info("batch", round=number, count=count, review=review))


def _under_clear_ids(
    ledger: Ledger, batch: Sequence[tuple[Stored, Offer]]
) -> Sequence[tuple[Stored, Offer]]:
    """An id that has named two texts gives way to one that can be answered without the text."""
    ambiguous, cleared = ledger.ambiguous_ids.among(offer.item.id for _, offer in batch), []
    for stored, offer in batch:
        if offer.item.id in ambiguous:
            stored, _ = ledger.items.under_stable_id(offer.item, in_pool=False)
            offer = replace(offer, item=stored.item)
        cleared.append((stored, offer))
    return cleared
