"""The only writer of the project's state. Each method is one transition, with its events."""

from collections.abc import Sequence
from typing import Any

import msgspec
import structlog
from msgspec.structs import replace

from aldaemon.config.project import Project
from aldaemon.events import Resumed, Settled, Stop
from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.criteria import EXPLANATIONS
from aldaemon.learning.stopping.curve import Curve, Point, current_segment
from aldaemon.learning.stopping.rule import Verdict
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import RAN_OUT, Delivered, ProjectState

log = structlog.get_logger()

_REASONS = {
    "confidence_fell": (
        "the model's confidence has fallen {falls} rounds in a row, which suggests that the rest "
        "of the pool has little left to teach it"
    ),
    "settled": "the model's predictions have stopped changing as labels are added",
    "budget": "the budget is spent",
    "pool_exhausted": "nothing is left in the pool to label",
    **EXPLANATIONS,
}


class StateStore:
    """Call a transition inside a transaction, so that it is committed with what caused it."""

    def __init__(self, project: Project, ledger: Ledger) -> None:
        self._project, self._ledger = project, ledger

    def want_round(self) -> None:
        self._change(round_wanted=True)

    def restart_curve(self, cause: str) -> None:
        """Start counting falls again, because later confidences cannot be compared with earlier."""
        state = self._current
        segment = state.segment + 1
        self._change(
            segment=segment,
            restart_causes=state.restart_causes | {segment: cause},
            falls=0,
            settled=None,
        )
        if state.round:
            self._ledger.after_commit(lambda: log.info("curve_restarted", cause=cause))

    def record_round(self, seq: int, *, seeding: bool, classes: list[str] | None) -> int:
        """Returns the round's number. `classes` are given if it trained the project's model."""
        curve = self._ledger.progress.curve()
        number = self._current.round + 1
        self._change(round=number, round_seq=seq, round_wanted=False, seeding=seeding)
        if classes is not None:
            if curve.restarts_with(classes):
                self.restart_curve("the set of labels changed")
            self._change(classes=classes)
        return number

    def record_point(
        self, curve: Curve, verdict: Verdict, decisions: bytes, model: str, seq: int
    ) -> None:
        """Store the last point of this curve, and what the stopping rule made of it."""
        state, point = self._current, curve.points[-1]
        self._ledger.progress.add_point(point, decisions, curve.oldest_reference())
        is_peak = verdict.peak_round == point.round
        self._change(
            falls=verdict.falls,
            peak_round=verdict.peak_round,
            point_seq=seq,
            rise_seq=state.rise_seq if verdict.falls else seq,
            peak_seq=seq if is_peak else state.peak_seq,
            models=state.models | {"point": model} | ({"peak": model} if is_peak else {}),
        )

    def record_batch(self) -> None:
        self._change(batch_round=self._current.round)

    def record_review(self) -> int:
        """A batch for review takes a round's number, which is returned, but trains nothing."""
        return self._change(round=self._current.round + 1).round

    def deliver_model(
        self, model: str | None, checksum: bytes, seq: int, audit: Estimate | None
    ) -> None:
        """Make this the model that users get. It is None if the labels are too few for one."""
        state = self._current
        others = {which: name for which, name in state.models.items() if which != "last"}
        models = others | {"last": model} if model else others
        self._change(models=models, delivered=Delivered(seq, state.segment, checksum), audit=audit)

    def offer_interim_model(self, model: str, audit: Estimate | None) -> None:
        """A model that lacks some labels serves only until there is one that has them all."""
        self._change(models={"last": model} | self._current.models, audit=audit)

    def advise_stopping(self, points: Sequence[Point]) -> None:
        if self._current.settled:
            return
        event = Settled(**self._evidence(points))
        self._change(settled=event.body())
        self._ledger.events.emit(event)
        labelled = points[-1].labelled
        self._ledger.after_commit(lambda: log.info("settled", round=event.round, labelled=labelled))

    def stop(self, reason: str, points: Sequence[Point]) -> None:
        state, evidence = self._current, self._evidence(points)
        paths = {which: str(self._project.model(which)) for which in state.models}
        event = Stop(
            reason=reason,
            message=_stop_message(reason, evidence["labelled"], state.falls),
            pool=self._ledger.items.pool_size(),
            model=paths.get("last"),
            peak_model=paths.get("peak"),
            **evidence,
        )
        self._change(stop=event.body())
        self._ledger.events.emit(event)
        logged = {
            key: getattr(event, key)
            for key in ("reason", "round", "labelled", "peak_round", "falls", "message")
        }
        self._ledger.after_commit(lambda: log.info("stop", **logged))

    def resume(self, cause: str) -> None:
        state = self._change(stop=None, round_wanted=True)
        self._ledger.events.emit(Resumed(round=state.round, cause=cause))
        self._ledger.after_commit(lambda: log.info("resumed", cause=cause))

    @property
    def _current(self) -> ProjectState:
        return self._ledger.progress.state()

    def _change(self, **fields: Any) -> ProjectState:
        self._ledger.progress.save_state(state := replace(self._current, **fields))
        return state

    def _evidence(self, points: Sequence[Point]) -> dict[str, Any]:
        """The fields that the `settled` and `stop` events share."""
        state, last = self._current, points[-1].evidence if points else None
        return {
            "round": state.round,
            "labelled": self._ledger.labels.count(),
            "confidence": [point.confidence for point in points],
            "comparable_from_round": current_segment(points)[0].round if points else None,
            "peak_round": state.peak_round,
            "falls": state.falls,
            "kappa": last.kappa if last else {},
            "change": last.change if last else {},
            "signals": last.signals if last else {},
            "audit": msgspec.to_builtins(state.audit),
        }


def _stop_message(reason: str, labelled: int, falls: int) -> str:
    labels = "1 label" if labelled == 1 else f"{labelled:,} labels"
    why = _REASONS[reason].format(falls=falls)
    if reason in RAN_OUT:
        return f"Labelling has ended at {labels}: {why}. No stopping rule had been met."
    scope = "This holds for this pool, model and features only."
    return f"Labelling can stop at {labels}: {why}. {scope}"
