"""Where the project stands: its round, its confidence curve, its models and its stop."""

from typing import Any

import msgspec
from msgspec import Struct, field

from aldaemon.learning.round_types import Estimate, TuningOutcome
from aldaemon.learning.stopping.curve import Curve, Point
from aldaemon.ledger.database import Tables

# Once this share of the labels is corrected or retracted, the curve so far cannot be trusted.
MANY_LABELS = 0.1
RAN_OUT = ("budget", "pool_exhausted")  # the reasons for a stop that no rule called for

_decode_point = msgspec.json.Decoder(Point).decode


class Delivered(Struct, frozen=True):
    """The model that users get."""

    seq: int  # it has learnt from every label outside the audit, up to this annotation
    segment: int = field(name="era")
    checksum: bytes  # of its file; empty if the labels were too few to learn from
    tuned: str | None = None  # the artifact of the fine-tuned encoder that it includes


class Tuning(Struct, frozen=True):
    """An attempt to fine-tune an encoder."""

    name: str  # of its order
    setup: str
    seq: int  # the last annotation that it has seen
    segment: int
    labelled: int
    outcome: TuningOutcome = field(default_factory=TuningOutcome)

    @property
    def is_better(self) -> bool:
        return bool(self.outcome.trial and self.outcome.trial.is_better)


class ProjectState(Struct, frozen=True):
    round: int = 0
    batch_round: int = 0  # the last round that sent a batch
    round_wanted: bool = False  # something other than answers calls for a round
    seeding: bool = True  # the labels are too few to train a model
    # The last annotation that was seen by the last round, by the last point of the curve, by the
    # peak, and by the last point at which confidence did not fall.
    round_seq: int = 0
    point_seq: int = 0
    peak_seq: int = 0
    rise_seq: int = 0
    segment: int = field(default=0, name="era")
    restart_causes: dict[int, str] = field(default_factory=dict, name="era_causes")
    classes: list[str] = []
    falls: int = 0
    peak_round: int | None = None
    # The bodies of the `settled` and `stop` events, for as long as they hold.
    settled: dict[str, Any] | None = None
    stop: dict[str, Any] | None = None
    audit: Estimate | None = None
    models: dict[str, str] = {}  # the artifacts of the "last", last "point" and "peak" model
    delivered: Delivered | None = None  # None if it is not known what the last model learnt from
    tuning: Tuning | None = None  # the last one that ended without failing
    failed_tuning: Tuning | None = None  # if one has failed since

    @property
    def restart_cause(self) -> str | None:
        return self.restart_causes.get(self.segment)


class Progress(Tables):
    _points: list[Point] | None = None

    def state(self) -> ProjectState:
        return self._db.fact("loop", ProjectState) or ProjectState()

    def save_state(self, state: ProjectState) -> None:
        """Only `service/state.py` calls this."""
        self._db.set_fact("loop", state)

    def points(self) -> list[Point]:
        """The committed points. Callers must not change the list."""
        if self._points is None:
            stored = self._db.execute("SELECT point FROM points ORDER BY round")
            self._points = [_decode_point(point) for (point,) in stored]
        return self._points

    def curve(self) -> Curve:
        state = self.state()
        return Curve(self.points(), state.segment, state.classes)

    def add_point(self, point: Point, decisions: bytes, oldest_reference: int) -> None:
        committed = self.points()
        self._db.execute(
            "INSERT INTO points VALUES (?, ?)", point.round, msgspec.json.encode(point)
        )
        self._db.execute("INSERT INTO decisions VALUES (?, ?)", point.round, decisions)
        self._db.execute("DELETE FROM decisions WHERE round < ?", oldest_reference)
        self._db.after_commit(lambda: committed.append(point))

    def decisions(self, round_number: int) -> bytes | None:
        sql = "SELECT packed FROM decisions WHERE round = ?"
        packed: bytes | None = self._db.value(sql, round_number)
        return packed
