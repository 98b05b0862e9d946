"""Setting rows aside: the confidence set and the audit sample."""

from collections.abc import Collection

import numpy as np
import structlog

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.errors import ConfigError
from aldaemon.service.context import Context

log = structlog.get_logger()

CONFIDENCE_SHARE = 5  # one in five
MOST_CONFIDENCE_ITEMS = 5000
MOST_CONFIDENCE_ITEMS_FROM_FILE = 50_000


def draw(free_from: range, taken: Collection[int], count: int, *seed: int) -> list[int]:
    """Up to `count` rows of the range that are not taken, in random order."""
    excluded = {row for row in taken if row in free_from}
    wanted = min(count + len(excluded), len(free_from))
    drawn = (
        np.random.default_rng(seed).choice(len(free_from), wanted, replace=False) + free_from.start
    )
    return [row for row in drawn.tolist() if row not in excluded][:count]


def reserve_from_file(context: Context, rows: Collection[int]) -> None:
    """A text that is also in the pool leaves the pool; one that is labelled stays in training."""
    ledger = context.ledger
    free = sorted(set(rows) - ledger.outstanding.taken(list(rows)))
    chosen = draw(range(len(free)), (), MOST_CONFIDENCE_ITEMS_FROM_FILE, context.settings.seed)
    ledger.items.reserve([free[number] for number in chosen], "confidence")
    if not ledger.items.pool_size():
        raise ConfigError(
            "confidence_set holds every text of the pool, which leaves nothing to label; "
            "name another file, or leave the setting out"
        )
    count = len(chosen)
    ledger.after_commit(lambda: log.info("confidence_set_drawn", count=count))


def fill_holdouts(context: Context) -> None:
    """Call once the labels that were waiting have been read, and after the pool has grown."""
    with context.ledger.transaction():
        if context.settings.confidence_set is None:
            _fill_confidence_set(context)
        _fill_audit(context)


def _fill_confidence_set(context: Context) -> None:
    """A large addition to the pool gets its share, or the stop would not speak for it."""
    ledger = context.ledger
    held = ledger.items.reserved("confidence")
    rows = range(ledger.facts.rows_drawn_from or 0, ledger.items.row_count())
    taken = {row for row in ledger.items.withheld() if row in rows}
    free = len(rows) - len(taken)
    if free // CONFIDENCE_SHARE < FEWEST_CONFIDENCE_ITEMS:
        return
    fair_share = MOST_CONFIDENCE_ITEMS * free // rows.stop if held else MOST_CONFIDENCE_ITEMS
    count = min(free // CONFIDENCE_SHARE, fair_share)
    ledger.items.reserve(draw(rows, taken, count, context.settings.seed, 1), "confidence")
    ledger.facts.rows_drawn_from = rows.stop
    with ledger.progress.changing_loop() as loop:
        context.start_era(loop, "the confidence set changed")
    ledger.after_commit(lambda: log.info("confidence_set_drawn", count=len(held) + count))


def _fill_audit(context: Context) -> None:
    items = context.ledger.items
    missing = context.settings.audit.items - len(items.reserved("audit"))
    if missing > 0:
        taken = items.withheld() + items.reserved("confidence")
        items.reserve(
            draw(range(items.row_count()), taken, missing, context.settings.seed, 2), "audit"
        )
