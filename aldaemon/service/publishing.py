"""Making a batch outstanding, with its event, inside the caller's transaction."""

import time
from collections.abc import Sequence
from typing import Any

import structlog

from aldaemon.formats.batches import offer_record
from aldaemon.ledger.items import Stored
from aldaemon.records import Offer
from aldaemon.service.context import Context

log = structlog.get_logger()


def publish_batch(
    context: Context, number: int, batch: Sequence[tuple[Stored, Offer]], *, review: bool = False
) -> None:
    ledger = context.ledger
    sized = [(stored, offer, context.task.size(offer.item)) for stored, offer in batch]
    ledger.outstanding.send(sized, time.time())
    items = [offer_record(offer, context.reading) for _, offer in batch]
    fields: dict[str, Any] = {"round": number, "items": items}
    ledger.events.emit("batch", {**fields, "review": True} if review else fields)
    count = len(batch)
    ledger.db.after_commit(lambda: log.info("batch", round=number, count=count, review=review))
