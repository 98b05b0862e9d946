"""What corrections and retractions do to a stop, and to the evidence for one."""

from aldaemon.config.settings import Settings
from aldaemon.learning.stopping.curve import is_point
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import MANY_LABELS, RAN_OUT, ProjectState
from aldaemon.service.rounds.plan import Planner
from aldaemon.service.state import restart_curve, resume

_RETRACTED = "labels were retracted"


class Corrections:
    def __init__(self, settings: Settings, ledger: Ledger, planner: Planner) -> None:
        self._selection, self._ledger = settings.selection, ledger
        self._planner = planner
        self._seen = 0

    def step(self, *, backlog: bool) -> None:
        if (seq := self._ledger.labels.last_seq()) == self._seen:
            return
        state = self._ledger.progress.state()
        if state.stop and backlog:
            return  # the rest of the file may label the items again
        if state.stop and self._is_stop_undone(state, state.stop["reason"], state.stop["labelled"]):
            with self._ledger.transaction():
                if state.stop["reason"] not in RAN_OUT:
                    restart_curve(self._ledger, _RETRACTED)
                resume(self._ledger, _RETRACTED)
            state = self._ledger.progress.state()
        if not state.stop and self._is_curve_broken(state):
            with self._ledger.transaction():
                restart_curve(self._ledger, "many labels were corrected or retracted")
        self._seen = seq

    def _is_stop_undone(self, state: ProjectState, reason: str, labelled: int) -> bool:
        """Only retractions can undo it, since a correction leaves as many labels as there were."""
        statistics = self._ledger.statistics
        if not statistics.has_lost_answers(max(self._seen, state.round_seq)):
            return False
        plan = self._planner.plan()
        if plan.out_of:
            return False
        if reason == "budget":
            return self._ledger.labels.count() < labelled  # otherwise the budget was raised
        if reason == "pool_exhausted" or not plan.can_learn:
            return True
        return statistics.retracted(state.round_seq) >= MANY_LABELS * labelled

    def _is_curve_broken(self, state: ProjectState) -> bool:
        """After many revisions, a change in confidence would say nothing about the pool."""
        points = self._ledger.progress.points()
        if not points or points[-1].segment != state.segment:
            return False
        since = state.rise_seq or state.point_seq
        revised = self._ledger.statistics.revised(since, state.point_seq)
        return revised.items >= MANY_LABELS * points[-1].labelled and is_point(
            revised.in_unit(self._selection), self._selection.batch
        )
