"""What corrections and retractions do to a stop, and to the evidence for one."""

from aldaemon.config.settings import Settings
from aldaemon.learning.stopping.curve import is_point
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import MANY_LABELS, RAN_OUT, ProjectState
from aldaemon.service.rounds.plan import Planner
from aldaemon.service.state import StateStore

_RETRACTED = "labels were retracted"


class Revisions:
    def __init__(
        self, settings: Settings, ledger: Ledger, state: StateStore, planner: Planner
    ) -> None:
        self._selection, self._ledger = settings.selection, ledger
        self._state, self._planner = state, planner
        self._seen = 0

    def step(self, *, backlog: bool) -> None:
        if (seq := self._ledger.labels.last_seq()) == self._seen:
            return
        now = self._ledger.progress.state()
        if now.stop and backlog:
            return  # the rest of the file may label the items again
        if now.stop and self._undo_the_stop(now, now.stop["reason"], now.stop["labelled"]):
            with self._ledger.transaction():
                if now.stop["reason"] not in RAN_OUT:
                    self._state.restart_curve(_RETRACTED)
                self._state.resume(_RETRACTED)
            now = self._ledger.progress.state()
        if not now.stop and self._break_the_curve(now):
            with self._ledger.transaction():
                self._state.restart_curve("many labels were corrected or retracted")
        self._seen = seq

    def _undo_the_stop(self, now: ProjectState, reason: str, labelled: int) -> bool:
        """Only retractions can undo it, since a correction leaves as many labels as there were."""
        statistics = self._ledger.statistics
        if not statistics.has_lost_answers(max(self._seen, now.round_seq)):
            return False
        plan = self._planner.plan()
        if plan.out_of:
            return False
        if reason == "budget":
            return self._ledger.labels.count() < labelled  # otherwise the budget was raised
        if reason == "pool_exhausted" or not plan.can_learn:
            return True
        return statistics.retracted(now.round_seq) >= MANY_LABELS * labelled

    def _break_the_curve(self, now: ProjectState) -> bool:
        """After many revisions, a change in confidence would say nothing about the pool."""
        points = self._ledger.progress.points()
        if not points or points[-1].segment != now.segment:
            return False
        revised = self._ledger.statistics.revised(now.rise_seq or now.point_seq, now.point_seq)
        return revised.items >= MANY_LABELS * points[-1].labelled and is_point(
            revised.in_unit(self._selection), self._selection.batch
        )
