"""When the next round or refit starts: pure functions of what has been answered."""

from dataclasses import dataclass

NEARLY_ANSWERED = 0.8
# Answers that nobody asked for may be the start of an import, which should make one round.
IMPORT_PAUSE_SECONDS = 0.25
LONGEST_IMPORT_SECONDS = 10.0
REFIT_PAUSE_SECONDS = 1.0
SHORTEST_REST_SECONDS = 5.0
LONGEST_LAG_SECONDS = 30.0
_REST_PER_SECOND_OF_WORK = 2


@dataclass(frozen=True)
class Tally:
    """Amounts are in the unit of a batch: items, or words."""

    batch: int
    answered: int  # since the last round
    outstanding: int
    outstanding_from_last_batch: int


def is_round_due(tally: Tally, silence: float, quiet_seconds: float) -> bool:
    if not tally.outstanding:
        return True
    if tally.answered >= tally.batch:
        return True
    if tally.answered < NEARLY_ANSWERED * min(tally.batch, tally.answered + tally.outstanding):
        return False
    # Stragglers cost one pause, not one in every round until their lease ends.
    return silence >= quiet_seconds or not tally.outstanding_from_last_batch


def may_be_mid_import(tally: Tally, silence: float, due_for: float) -> bool:
    unasked = tally.outstanding_from_last_batch > 0
    return unasked and silence < IMPORT_PAUSE_SECONDS and due_for < LONGEST_IMPORT_SECONDS


def is_refit_due(silence: float, behind_for: float) -> bool:
    return silence >= REFIT_PAUSE_SECONDS or behind_for >= LONGEST_LAG_SECONDS


def rest_after_refit(seconds: float) -> float:
    """Answers that come meanwhile share the next refit, and workers stay free for rounds."""
    return min(max(_REST_PER_SECOND_OF_WORK * seconds, SHORTEST_REST_SECONDS), LONGEST_LAG_SECONDS)
