"""Annotations from a connected tool, and batches for it."""

from functools import partial
from itertools import groupby

import structlog

from aldaemon.ledger.labels import Answer
from aldaemon.ledger.sources import AnnotationKey
from aldaemon.records import Annotation, Rejection
from aldaemon.service.intake.matching import Matcher
from aldaemon.service.intake.storing import Intake, answer_digest, split
from aldaemon.service.problems import Problems
from aldaemon.tools.remote_tasks import Snapshot
from aldaemon.tools.sync import ToolSync

log = structlog.get_logger()


class ToolInbox:
    def __init__(self, sync: ToolSync, intake: Intake, problems: Problems) -> None:
        self.sync, self._problems = sync, problems
        self._intake, self._ledger = intake, intake.ledger
        self._unstored: list[Snapshot] = []
        self._rejected: dict[str, Snapshot] = {}
        self._told: object = None
        self._left: set[str] = set()  # annotators who have been reported as gone
        self.has_backlog = True
        self.sync.start()

    def close(self) -> None:
        self.sync.close()

    def retry_rejected(self) -> None:
        self._unstored[:0] = self._rejected.values()

    def step(self) -> None:
        health = self.sync.health
        self._problems.set("annotation tool", health.problem)
        self._unstored += self.sync.news()
        if self._unstored:
            with self._ledger.transaction():
                matcher = self._intake.matcher(prefer_text=True)
                count = 0
                for tool, snapshots in groupby(self._unstored, lambda each: each.connection):
                    prefix, has_moved = self._ledger.sources.enter_connection(
                        tool.name, tool.address, tool.noted
                    )
                    for snapshot in snapshots:
                        count += self._store(matcher, prefix + snapshot.id, snapshot, has_moved)
                self._intake.log_stored("tool", count)
            self._unstored = []
        self.has_backlog = not (health.ready or health.problem)

    def send_offers(self) -> None:
        """Pass on what is outstanding, and the stop, if either may have changed."""
        state = self._ledger.progress.state()
        notice = state.stop["message"] if state.stop else None
        news = (state.round, self._ledger.outstanding.count(), notice)
        if news != self._told:
            self.sync.want(self._ledger.outstanding.offers(), notice)
            self._told = news

    def _store(self, matcher: Matcher, source: str, snapshot: Snapshot, has_moved: bool) -> int:
        answers, rejections = split(matcher.match([(0, one) for one in snapshot.annotations]))
        answers = list({(answer.item, answer.annotator): answer for answer in answers}.values())
        rejections += [Rejection(0, problem) for problem in snapshot.problems]
        self._ledger.rejections.clear(source, self._intake.rejections.add(source, rejections))
        self._rejected.pop(source, None)
        if rejections:
            self._rejected[source] = snapshot
        changes = self._changes(source, answers)
        present = {(answer.item, answer.annotator) for answer in answers}
        gone = [one for one in self._ledger.sources.keys(source) if one not in present]
        if gone and (has_moved or not rejections):
            self._ledger.sources.forget_seen(source, gone)
            if not has_moved:  # a server at a new address may have been made from an older copy
                changes += self._retractions(matcher, source, snapshot, gone)
        self._intake.record(source, changes)
        if snapshot.reviewed:
            self._ledger.outstanding.close_review(snapshot.id, snapshot.reviewed)
        return len(changes)

    def _changes(self, source: str, answers: list[Answer]) -> list[Answer]:
        seen = self._ledger.sources.seen(source, {answer.item for answer in answers})
        changes = []
        for answer in answers:
            key, digest = (answer.item, answer.annotator), answer_digest(answer)
            if seen.get(key) == digest:
                continue
            self._ledger.sources.set_seen(source, {key: digest})
            if key in seen:
                # The tool's current answer replaces its previous one, whatever their times are.
                latest = self._ledger.labels.latest_time(*key, source) or 0
                answer.at = answer.at and max(answer.at, latest)
                if answer.kind == "skip":
                    changes.append(_retraction(answer, answer.annotator, latest))
            changes.append(answer)
        return changes

    def _retractions(
        self, matcher: Matcher, source: str, snapshot: Snapshot, gone: list[AnnotationKey]
    ) -> list[Answer]:
        blanks = [(0, Annotation(snapshot.id, retract=True, text=text)) for text in snapshot.texts]
        found = {answer.item: answer for answer in split(matcher.match(blanks))[0]}
        retractions = []
        for item, annotator in gone:
            if snapshot.members is not None and annotator not in snapshot.members:
                self._ledger.after_commit(partial(self._report_leaving, annotator))
            elif item in found:
                # It is dated like the answer that it retracts, so it undoes nothing said since.
                at = self._ledger.labels.latest_time(item, annotator, source)
                retractions.append(_retraction(found[item], annotator, at))
        return retractions

    def _report_leaving(self, annotator: str) -> None:
        if annotator not in self._left:
            self._left.add(annotator)
            log.warning("tool_annotator_left", annotator=annotator)


def _retraction(of: Answer, annotator: str, at: float | None) -> Answer:
    return Answer(of.item, of.row, of.size, annotator, "retract", None, at)
