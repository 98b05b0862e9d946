"""Setting rows aside: the confidence set and the audit sample."""

from collections.abc import Collection

from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.settings import Settings
from aldaemon.errors import ConfigError
from aldaemon.learning.arrays import draw
from aldaemon.ledger import Ledger
from aldaemon.service.state import restart_curve

CONFIDENCE_SHARE = 5  # one in five
MOST_CONFIDENCE_ITEMS = 5000
MOST_CONFIDENCE_ITEMS_FROM_FILE = 50_000


def reserve_from_file(settings: Settings, ledger: Ledger, rows: Collection[int]) -> None:
    """A text that is also in the pool leaves the pool; one that is labelled stays in training."""
    free = sorted(set(rows) - ledger.outstanding.taken(list(rows)))
    chosen = draw(range(len(free)), (), MOST_CONFIDENCE_ITEMS_FROM_FILE, settings.seed)
    ledger.items.reserve([free[number] for number in chosen], "confidence")
    if not ledger.items.pool_size():
        raise ConfigError(
            "confidence_set holds every text of the pool, which leaves nothing to label; "
            "name another file, or leave the setting out"
        )
    ledger.log_after_commit("confidence_set_drawn", count=len(chosen))


def fill_holdouts(settings: Settings, ledger: Ledger) -> None:
    """Call once the labels that were waiting have been read, and after the pool has grown."""
    with ledger.transaction():
        if settings.confidence_set is None:
            _fill_confidence_set(settings, ledger)
        _fill_audit(settings, ledger)


def _fill_confidence_set(settings: Settings, ledger: Ledger) -> None:
    """A large addition to the pool gets its share, so that the stopping rule measures it too."""
    held = ledger.items.reserved("confidence")
    rows = range(ledger.facts.rows_drawn_from or 0, ledger.items.row_count())
    taken = {row for row in ledger.items.withheld() if row in rows}
    free = len(rows) - len(taken)
    if free // CONFIDENCE_SHARE < FEWEST_CONFIDENCE_ITEMS:
        return
    fair_share = MOST_CONFIDENCE_ITEMS * free // rows.stop if held else MOST_CONFIDENCE_ITEMS
    count = min(free // CONFIDENCE_SHARE, fair_share)
    ledger.items.reserve(draw(rows, taken, count, settings.seed, 1), "confidence")
    ledger.facts.rows_drawn_from = rows.stop
    restart_curve(ledger, "the confidence set changed")
    ledger.log_after_commit("confidence_set_drawn", count=len(held) + count)


def _fill_audit(settings: Settings, ledger: Ledger) -> None:
    items = ledger.items
    missing = settings.audit.items - len(items.reserved("audit"))
    if missing > 0:
        taken = items.withheld() + items.reserved("confidence")
        items.reserve(draw(range(items.row_count()), taken, missing, settings.seed, 2), "audit")
