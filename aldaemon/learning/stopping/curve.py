"""The confidence curve: which rounds are on it, and which of them may be compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct, field

from aldaemon.learning.round_types import Evidence, Labelled, RoundRequest

REFERENCE_AGE = 3
REFERENCE_SHARES = {"recent": 0.8, "half": 0.5}

# Mean confidence is this close to the exact solution's, so a smaller drop does not count.
SOLVER_NOISE = 5e-4
GUARD_KAPPA = 0.92  # the agreement with the recent model that shows the early swings are over
# Stopping is advised below this expected gain in score and above this kappa between rounds.
SETTLED_CHANGE = 0.0075
STEADY_KAPPA = 0.985
# Without falls, a project stops at this kappa with the model trained on half the labels, or once
# the advice has stood until the labels have grown this many times.
SETTLED_KAPPA = 0.99
SETTLED_WAIT = 1.75
# A few labels move a model only a little, and in either direction. Small rounds are therefore
# judged together, in steps of at least this many items or words.
STEP = 25


class Point(Struct):
    round: int
    labelled: int  # items
    size: int  # units: tokens for spans, else the same as `labelled`
    # Only one segment's points can be compared: they share a model, features, classes and pool.
    segment: int = field(name="era")
    evidence: Evidence

    @property
    def confidence(self) -> float:
        return self.evidence.confidence


@dataclass(frozen=True)
class Curve:
    """The bookkeeping between rounds, which the daemon and the simulator share."""

    points: Sequence[Point] = ()
    segment: int = 0  # that of the next point
    classes: Sequence[str] = ()  # those of the last model

    @property
    def tuning(self) -> dict[str, float]:
        return self.points[-1].evidence.tuning if self.points else {}

    def counts(self, size: int, fresh: int, batch: int) -> bool:
        """Whether a round on `size` units, with `fresh` new labels, adds a point to the curve."""
        # Confidence that drops because labels were retracted must not count as a fall.
        has_shrunk = self._is_under_way and size <= self.points[-1].size
        return not has_shrunk and is_point(fresh, batch)

    def restarts_with(self, classes: Sequence[str]) -> bool:
        return bool(self.classes) and list(classes) != list(self.classes)

    def for_classes(self, classes: Sequence[str]) -> "Curve":
        """The curve as it goes on with a model of these classes."""
        return Curve(self.points, self.segment + self.restarts_with(classes), classes)

    def add_comparisons(
        self,
        request: RoundRequest,
        size: int,
        fresh: Labelled,
        decisions_of: Callable[[int], bytes | None],
    ) -> None:
        """Give a request what it needs to compare its model with those of earlier rounds."""
        if self.points:
            request.fresh, request.previous_confidence = fresh, self.points[-1].confidence
        earlier = current_segment(self.points) if self._is_under_way else []
        for name, point in reference_points(earlier, size).items():
            if packed := decisions_of(point.round):
                request.references[name] = packed

    def point(self, round_number: int, labelled: int, size: int, evidence: Evidence) -> Point:
        return Point(round_number, labelled, size, self.segment, evidence)

    def with_point(self, point: Point) -> "Curve":
        return Curve([*self.points, point], self.segment, self.classes)

    def oldest_reference(self) -> int:
        """The first round whose decisions a later round may still be compared with."""
        *earlier, last = current_segment(self.points)
        references = reference_points(earlier, last.size)
        if "half" in references:
            return min(point.round for point in references.values())
        return 0 if references else last.round

    @property
    def _is_under_way(self) -> bool:
        return bool(self.points) and self.points[-1].segment == self.segment


def is_point(fresh: int, batch: int) -> bool:
    """Whether enough new labels came for a round to count towards the stopping rule."""
    return 2 * fresh >= batch


def current_segment(points: Sequence[Point]) -> Sequence[Point]:
    start = len(points)
    while start and points[start - 1].segment == points[-1].segment:
        start -= 1
    return points[start:]


def reference_points(earlier: Sequence[Point], size: int) -> dict[str, Point]:
    """The points of this segment that a new model, trained on `size` units, is compared with."""
    references = {"previous": earlier[-1]} if earlier else {}
    old_enough = earlier[: max(len(earlier) - REFERENCE_AGE + 1, 0)]
    for name, share in REFERENCE_SHARES.items():
        for point in reversed(old_enough):
            if point.size <= share * size:
                references[name] = point
                break
    return references


def count_falls(segment: Sequence[Point]) -> int:
    falls = 0
    while falls + 1 < len(segment):
        before, after = segment[-falls - 2].confidence, segment[-falls - 1].confidence
        if before - after <= SOLVER_NOISE * before:
            break
        falls += 1
    return falls


def in_steps(segment: Sequence[Point]) -> list[Point]:
    """The points that lie at least STEP apart, counting back from the last."""
    kept: list[Point] = []
    for point in reversed(segment):
        if not kept or kept[-1].size - point.size >= STEP:
            kept.append(point)
    return kept[::-1]


def steadiness(segment: Sequence[Point]) -> float | None:
    """The mean kappa from step to step, over the last three steps.

    Where a step takes several rounds, their disagreements are added up.
    """
    last, lost = len(segment) - 1, 0.0
    for number in range(last, 0, -1):
        kappa = segment[number].evidence.kappa.get("previous")
        if kappa is None:
            return None
        lost += 1 - kappa
        covered = segment[last].size - segment[number - 1].size
        if last - number + 1 >= REFERENCE_AGE and covered >= REFERENCE_AGE * STEP:
            return 1 - lost / REFERENCE_AGE
    return None


def since_retuning(segment: Sequence[Point]) -> Sequence[Point]:
    """The last points that share their cross-validated parameters, and so can be compared."""
    if not segment or not segment[-1].evidence.tuning:
        return segment
    start, latest = len(segment), _parameters(segment[-1])
    while start and _parameters(segment[start - 1]) == latest:
        start -= 1
    return segment[start:]


def _parameters(point: Point) -> dict[str, float]:
    return {name: value for name, value in point.evidence.tuning.items() if name != "rows"}
