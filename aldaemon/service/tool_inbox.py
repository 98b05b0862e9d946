"""The ledger's side of a live annotation tool."""

from aldaemon.connectors.link import Link, Snapshot
from aldaemon.ledger.labels import Answer
from aldaemon.records import Annotation, Rejection
from aldaemon.service.intake import Intake, answer_digest, split
from aldaemon.service.matching import Matcher

_PREFIX = "tool:"


class ToolInbox:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._context = intake, intake.context
        self._ledger = self._context.ledger
        self.link = Link(self._context.settings, self._context.project.root, self._context.wake)
        self._unstored: list[Snapshot] = []
        self._refused: dict[str, Snapshot] = {}
        self._told: object = None
        self.has_backlog = True
        self.link.start()

    def close(self) -> None:
        self.link.close()

    def retry_rejected(self) -> None:
        self._unstored[:0] = self._refused.values()

    def step(self) -> None:
        health = self.link.health
        self._context.problems.set("annotation tool", health.problem)
        self._unstored += self.link.news()
        if self._unstored:
            with self._ledger.db.transaction():
                matcher = Matcher(self._context, prefer_text=True)
                answers = [self._store(matcher, snapshot) for snapshot in self._unstored]
                self._intake.announce("tool", sum(answers))
            self._unstored = []
        self.has_backlog = not (health.ready or health.problem)

    def tell(self) -> None:
        """Pass on what is outstanding, and the stop, if either may have changed."""
        loop = self._ledger.history.loop()
        notice = loop.stop["message"] if loop.stop else None
        state = (loop.round, self._ledger.outstanding.count(), notice)
        if state != self._told:
            self.link.want(self._ledger.outstanding.offers(), notice)
            self._told = state

    def _store(self, matcher: Matcher, snapshot: Snapshot) -> int:
        source = f"{_PREFIX}{snapshot.id}"
        answers, rejections = split(matcher.match([(0, one) for one in snapshot.annotations]))
        rejections += [Rejection(0, problem) for problem in snapshot.problems]
        self._ledger.rejections.clear(source, self._intake.refusals.add(source, rejections))
        self._refused.pop(snapshot.id, None)
        if rejections:
            self._refused[snapshot.id] = snapshot
        changes = self._changes(source, answers)
        if not rejections:
            changes += self._retractions(matcher, source, snapshot, answers)
        self._intake.record(source, changes)
        if snapshot.reviewed:
            self._ledger.outstanding.close_review(snapshot.id, snapshot.reviewed)
        return len(changes)

    def _changes(self, source: str, answers: list[Answer]) -> list[Answer]:
        seen = self._ledger.sources.seen(source, {answer.item for answer in answers})
        changes = []
        for answer in answers:
            speaker, digest = (answer.item, answer.annotator), answer_digest(answer)
            if seen.get(speaker) == digest:
                continue
            self._ledger.sources.set_seen(source, {speaker: digest})
            if speaker in seen:
                # The tool's present answer replaces its last one, whatever times they bear.
                latest = self._ledger.labels.latest_time(*speaker, source) or 0
                answer.at = answer.at and max(answer.at, latest)
                if answer.kind == "skip":
                    changes.append(_retraction(answer, answer.annotator, latest))
            changes.append(answer)
        return changes

    def _retractions(
        self, matcher: Matcher, source: str, snapshot: Snapshot, answers: list[Answer]
    ) -> list[Answer]:
        present = {answer.annotator for answer in answers}
        gone = [one for one in self._ledger.sources.speakers(source) if one[1] not in present]
        if not gone:
            return []
        found, _ = split(
            matcher.match([(0, Annotation(snapshot.id, retract=True, text=snapshot.text))])
        )
        self._ledger.sources.forget_seen(source, gone)
        # Timed as the answer that it takes back, so that it undoes nothing said since.
        return [
            _retraction(answer, annotator, self._ledger.labels.latest_time(item, annotator, source))
            for item, annotator in gone
            for answer in found
            if answer.item == item
        ]


def _retraction(of: Answer, annotator: str, at: float | None) -> Answer:
    return Answer(of.item, of.row, of.size, annotator, "retract", None, at)
