"""Where the loop stands, and the confidence curve so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.curve import Point
from aldaemon.ledger.database import Database

# Once this share of the labels is corrected or retracted, the curve no longer speaks for the rest.
MANY_LABELS = 0.1
RAN_OUT = ("budget", "pool_exhausted")  # the reasons for a stop that no rule called for

_decode_point = msgspec.json.Decoder(Point).decode


class Delivered(Struct):
    """The model that users get."""

    seq: int  # it has learnt from every label outside the audit, up to this annotation
    era: int
    checksum: bytes  # of its file; empty if the labels were too few to learn from


class ProjectState(Struct):
    round: int = 0
    batch_round: int = 0  # the last round that sent a batch
    round_wanted: bool = False  # something other than answers calls for a round
    seeding: bool = True
    # The last annotation that the last round, and the last point, had seen.
    round_seq: int = 0
    point_seq: int = 0
    # The same for the peak, and for the last point that was no fall.
    peak_seq: int = 0
    rise_seq: int = 0
    era: int = 0
    era_causes: dict[int, str] = {}
    classes: list[str] = []
    falls: int = 0
    peak_round: int | None = None
    settled: dict[str, Any] | None = None
    stop: dict[str, Any] | None = None
    audit: Estimate | None = None
    # The artifacts that hold the "last" model, the last "point"'s and the "peak"'s.
    models: dict[str, str] = {}
    delivered: Delivered | None = None  # None: what "last" has learnt from is not known

    def start_era(self, cause: str) -> None:
        """Forget the falls and the reference models: what follows cannot be compared with them."""
        self.era += 1
        self.era_causes[self.era], self.falls, self.settled = cause, 0, None

    @property
    def era_cause(self) -> str | None:
        return self.era_causes.get(self.era)


class Progress:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._points: list[Point] | None = None

    def state(self) -> ProjectState:
        return self._db.fact("loop", ProjectState) or ProjectState()

    @contextmanager
    def changing_loop(self) -> Iterator[ProjectState]:
        with self._db.transaction():
            loop = self.state()
            yield loop
            self._db.set_fact("loop", loop)

    def points(self) -> list[Point]:
        """The committed points. Callers must not change the list."""
        if self._points is None:
            stored = self._db.execute("SELECT point FROM points ORDER BY round")
            self._points = [_decode_point(point) for (point,) in stored]
        return self._points

    def add_point(self, point: Point, decisions: bytes, oldest_reference: int) -> None:
        committed = self.points()
        self._db.execute(
            "INSERT INTO points VALUES (?, ?)", point.round, msgspec.json.encode(point)
        )
        self._db.execute("INSERT INTO decisions VALUES (?, ?)", point.round, decisions)
        self._db.execute("DELETE FROM decisions WHERE round < ?", oldest_reference)
        self._db.after_commit(lambda: committed.append(point))

    def decisions(self, point: Point) -> bytes | None:
        sql = "SELECT packed FROM decisions WHERE round = ?"
        packed: bytes | None = self._db.value(sql, point.round)
        return packed
