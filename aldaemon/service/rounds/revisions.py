"""What corrections and retractions do to a stop, and to the evidence for one."""

from aldaemon.learning.stopping.curve import is_point
from aldaemon.ledger.progress import MANY_LABELS, RAN_OUT, ProjectState
from aldaemon.service.context import Context
from aldaemon.service.rounds.plan import plan_round
from aldaemon.service.stops import lift_stop

_RETRACTED = "labels were retracted"


class Revisions:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.ledger
        self._seen = 0

    def step(self, *, backlog: bool) -> None:
        if (seq := self._ledger.labels.last_seq()) == self._seen:
            return
        loop = self._ledger.progress.state()
        if loop.stop and backlog:
            return  # the rest of the file may label the items again
        if loop.stop and self._undo_the_stop(loop, loop.stop["reason"], loop.stop["labelled"]):
            with self._ledger.progress.changing_loop() as loop:
                if loop.stop and loop.stop["reason"] not in RAN_OUT:
                    self._context.start_era(loop, _RETRACTED)
                lift_stop(self._context, loop, _RETRACTED)
        if not loop.stop and self._break_the_curve(loop):
            with self._ledger.progress.changing_loop() as loop:
                self._context.start_era(loop, "many labels were corrected or retracted")
        self._seen = seq

    def _undo_the_stop(self, loop: ProjectState, reason: str, labelled: int) -> bool:
        """Only retractions can: a correction leaves as many labels as there were."""
        statistics = self._ledger.statistics
        if not statistics.has_lost_answers(max(self._seen, loop.round_seq)):
            return False
        plan = plan_round(self._context)
        if plan.out_of:
            return False
        if reason == "budget":
            return self._ledger.labels.count() < labelled  # else the budget was raised
        if reason == "pool_exhausted" or not plan.can_learn:
            return True
        return statistics.retracted(loop.round_seq) >= MANY_LABELS * labelled

    def _break_the_curve(self, loop: ProjectState) -> bool:
        """Confidence would rise or fall with the revisions, and say nothing about the pool."""
        points = self._ledger.progress.points()
        if not points or points[-1].era != loop.era:
            return False
        revised = self._ledger.statistics.revised(loop.rise_seq or loop.point_seq, loop.point_seq)
        return revised.items >= MANY_LABELS * points[-1].labelled and is_point(
            self._context.measure(revised), self._context.settings.selection.batch
        )
