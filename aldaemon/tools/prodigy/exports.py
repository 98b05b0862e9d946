"""Reads Prodigy's JSONL, in which one answer may be spread over several records of a text."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.field_names import listed
from aldaemon.formats.fields.quotes import placed, quote_of
from aldaemon.formats.fields.values import check_time, label_of, name_of, text_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Span
from aldaemon.tools.exports import (
    ExportFormat,
    GivenLabel,
    PartCollector,
    Source,
    other_fields,
    shaped,
    with_classes,
)

# This key of `extra` lists all labels in the answer's file. It is text, so a rejection keeps it.
_LABELS_OF_PASS = "prodigy_labels"
_PREFIX = "prodigy:"
_ANSWERS = ("accept", "reject", "ignore")
_OWN_MARKS = ("_view_id", "_input_hash", "_task_hash")
_SCORES = frozenset(("score", "priority", "pattern", "rank"))
_BOOKKEEPING = _SCORES | {"answer", "flagged", "view_id", "html", "user_input"}
# In these interfaces, the annotator answers for the whole text.
_WHOLE_TEXT = (None, "ner_manual", "spans_manual", "pos_manual", "blocks", "review", "relations")
# An unnamed session is named after the time when it began.
_STARTED_AT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}_[0-9-]{8}$")


class _Part(Struct):
    """What one record decides. With neither spans nor verdicts, it is a skip."""

    at: float | None = None
    spans: list[Span] | None = None
    verdicts: dict[str, bool] | None = None  # There is one for each label that was asked about.
    is_final: bool = False  # It is a whole answer, and replaces the earlier parts.
    is_yes_or_no: bool = False
    is_faulty: bool = False


def recognises(record: Record, cells: bool) -> bool:
    if "answer" not in record or "text" not in record:
        return False
    judged = record["answer"] in _ANSWERS and record.keys() & {"accept", "spans", "label"}
    return bool(judged or record.keys() & _OWN_MARKS)


def may_have_written(record: Record, cells: bool) -> bool:
    return "answer" in record and "text" in record


class Reader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._options = options
        labels: dict[str, set[str]] = defaultdict(set)
        single = scored = rejected = 0
        for record in source.records():
            with suppress(BadRecord):
                labels[_session(record)] |= self._labels_in(record)
            if _may_judge_one_span(record):
                single += 1
                scored += bool(_SCORES & {*record["spans"][0], *_meta(record)})
                rejected += record.get("answer") == "reject"
        self._judges_single_spans = bool(scored or (rejected and single > 1))
        used = set().union(*labels.values())
        self._asked = set(options.labels or used)
        self._labels_of_pass = msgspec.json.encode(sorted(used)).decode()
        self._people = _people(labels)
        self._shared_texts = _shared_texts(self._blanks(source))
        self._parts: PartCollector[_Part] = PartCollector(map(self._key, self._blanks(source)))

    def read(self, record: Record) -> Iterator[Annotation]:
        self._check_interface(record)
        blank, fault = self._blank(record), None
        try:
            part = self._part(record, blank)
        except BadRecord as error:
            part, fault = _Part(is_faulty=True), error
        parts = self._parts.add(self._key(blank), part)
        if fault:
            raise fault
        if parts:
            yield self._whole(blank, parts)

    def _blanks(self, source: Source) -> Iterator[Annotation]:
        for record in source.records():
            with suppress(BadRecord):
                if may_have_written(record, source.cells):
                    self._check_interface(record)
                    yield self._blank(record)

    def _key(self, blank: Annotation) -> Hashable:
        """One pass may have ids and another not, so ids are used only for repeated texts."""
        return blank.annotator, blank.text, hash(blank.text) in self._shared_texts and blank.id

    def _check_interface(self, record: Record) -> None:
        if self._options.task != "spans" or record["answer"] == "ignore":
            return
        view = record.get("_view_id")
        if self._judges_single_spans and _may_judge_one_span(record):
            view = "ner"
        if view not in _WHOLE_TEXT or (view is None and not record.keys() & {"spans", "tokens"}):
            raise BadRecord(
                f"Prodigy's {short_repr(view or 'classification')} interface gives a partial "
                "answer, and not all the spans of a text; use a manual recipe"
            )

    def _blank(self, record: Record) -> Annotation:
        # Prodigy has no ids of its own, and hands back the fields that it was given.
        fields = {name: one for name, one in (_meta(record) | record).items() if name[:1] != "_"}
        names = filter(None, ("item_id", self._options.columns.id, "id"))
        field = next((name for name in names if name_of(fields.get(name), "id")), "")
        if (text := text_of(record["text"])) is None:
            raise BadRecord("the text is empty")
        user = self._people.get(session := _session(record), session)
        return Annotation(
            id=name_of(fields.get(field), "id") or None,
            text=text,
            annotator=_PREFIX + user if user else "",
            extra=other_fields(fields, self._options, {field, *_BOOKKEEPING}),
        )

    def _labels_in(self, record: Record) -> set[str]:
        if self._options.task == "spans":
            return {label_of(span.get("label")) for span in _spans_in(record)}
        return set(_choices(record)) or {label_of(record.get("label"))}

    def _part(self, record: Record, blank: Annotation) -> _Part:
        if (answer := record["answer"]) not in _ANSWERS:
            raise BadRecord(f"Prodigy's answer should be one of {listed(_ANSWERS)}")
        part = _Part(shaped(record.get("_timestamp") or 0, float, "Prodigy _timestamp") or None)
        check_time(part.at)
        if answer == "ignore":
            return part
        if self._options.task == "spans":
            if answer == "accept":
                kept = [span for span in _spans_in(record) if span.get("answer") != "reject"]
                part.spans = placed(list(map(quote_of, kept)), blank.text or "")
                part.is_final = record.get("_view_id") == "review"
        elif "accept" in record or "options" in record:
            if answer == "accept":
                chosen = shaped(record.get("accept", []), list[Any], "list of Prodigy choices")
                choices = _choices(record)
                part.verdicts = dict.fromkeys(map(label_of, chosen), True)
                part.verdicts |= {one: False for one in choices if one not in part.verdicts}
                part.is_final = not choices or bool(chosen and self._options.task == "single-label")
        elif "label" in record:
            part.verdicts, part.is_yes_or_no = {label_of(record["label"]): answer == "accept"}, True
        else:
            task = self._options.task
            raise BadRecord(f"this Prodigy record has no choices or label for a {task} task")
        return part

    def _whole(self, blank: Annotation, parts: list[_Part]) -> Annotation:
        if any(part.is_faulty for part in parts):
            raise BadRecord("an earlier Prodigy record of this text was rejected; correct that one")
        if all(part.at for part in parts):
            parts.sort(key=lambda part: part.at or 0)
        settling = [part for part in parts if (part.spans, part.verdicts) != (None, None)]
        if not settling:
            return replace(blank, skip=True, at=parts[-1].at)
        blank.at = settling[-1].at
        last_final = max((n for n, part in enumerate(settling) if part.is_final), default=0)
        settling = settling[last_final:]
        if self._options.task != "single-label" and not settling[0].is_final:
            blank.extra[_LABELS_OF_PASS] = self._labels_of_pass
        if self._options.task == "spans":
            return replace(blank, spans=_merged_spans(settling))
        return with_classes(blank, self._classes(settling), self._options.task)

    def _classes(self, parts: Sequence[_Part]) -> list[str]:
        declared, is_single = self._options.labels, self._options.task == "single-label"
        verdicts = {
            self._options.declared.find(label) or label: verdict
            for part in parts
            for label, verdict in (part.verdicts or {}).items()
        }
        accepted = [label for label, verdict in verdicts.items() if verdict]
        if parts[0].is_final or (is_single and accepted):
            return accepted
        left = sorted(self._asked - verdicts.keys())
        if not declared and all(part.is_yes_or_no for part in parts):
            raise BadRecord(
                f"Prodigy's yes or no to {listed(verdicts)} says nothing of the other labels; "
                "declare the project's `labels`, or use the choice interface"
            )
        if is_single and not any(part.is_yes_or_no for part in parts):
            return []
        if is_single and len(left) == 1 and verdicts.keys() <= self._asked:
            return left
        if left:
            raise BadRecord(
                f"the answer is partial: Prodigy has asked about {listed(verdicts)} for this text, "
                f"but not about {listed(left)}; it counts once those are in this file too"
            )
        return accepted


def _merged_spans(parts: Sequence[_Part]) -> list[Span]:
    """A pass replaces the spans that have its labels or its positions, and keeps the rest."""
    spans: list[Span] = []
    for part in parts:
        new = part.spans or []
        labels, places = {one.label for one in new}, {(one.start, one.end) for one in new}
        kept = [s for s in spans if s.label not in labels and (s.start, s.end) not in places]
        spans = kept + new
    return spans


def _shared_texts(blanks: Iterable[Annotation]) -> set[int]:
    """Return the hashes of the texts that appear under more than one id."""
    first_ids: dict[int, int] = {}
    named = ((hash(blank.text), hash(blank.id)) for blank in blanks if blank.id)
    return {text for text, name in named if first_ids.setdefault(text, name) != name}


def _people(labels_of_sessions: dict[str, set[str]]) -> dict[str, str]:
    """Map each session to the first session of the same person.

    A session is called "dataset-name", and each pass is often saved to its own dataset. Sessions
    that end in the same name and have no label in common are therefore one person's passes.
    """
    firsts: dict[str, tuple[str, set[str]]] = {}
    people = {}
    for session, labels in labels_of_sessions.items():
        first, seen = firsts.setdefault(_person(_PREFIX + session), (session, set()))
        people[session] = session if seen & labels else first
        seen |= labels
    return people


def _person(annotator: str) -> str:
    """Return the name that one person's sessions share, or any other annotator unchanged."""
    if (session := annotator.removeprefix(_PREFIX)) == annotator:
        return annotator
    name = "" if _STARTED_AT.search(session) else session.rpartition("-")[2]
    return name and _PREFIX + name


def _session(record: Record) -> str:
    return name_of(record.get("_annotator_id") or record.get("_session_id"), "annotator")


def _meta(record: Record) -> Record:
    return record["meta"] if isinstance(record.get("meta"), dict) else {}


def _spans_in(record: Record) -> list[Record]:
    return shaped(record.get("spans") or [], list[Record], "list of Prodigy spans")


def _choices(record: Record) -> list[str]:
    choices = shaped(record.get("options") or [], list[Any], "list of Prodigy options")
    return [label_of(one.get("id") if isinstance(one, dict) else one) for one in choices]


def _may_judge_one_span(record: Record) -> bool:
    """Old versions do not name the interface, but only the manual ones need tokens."""
    spans = record.get("spans")
    is_single = isinstance(spans, list) and len(spans) == 1 and isinstance(spans[0], dict)
    return is_single and record.get("_view_id") is None and "tokens" not in record


def _check_erases_no_pass(
    new: Annotation, given: GivenLabel, current: Sequence[GivenLabel]
) -> None:
    """Reject a second pass from another file. A pass is known by the labels in its file."""
    try:
        asked = msgspec.json.decode(str(new.extra[_LABELS_OF_PASS]).casefold(), type=set[str])
    except msgspec.DecodeError:
        return
    for other in current:
        if _person(other.annotator) != _person(given.annotator):
            continue
        settled = set(map(str.casefold, other.names))
        # A later pass that found nothing would hide this one.
        is_hidden = not settled and given.names and given.at and (other.at or 0) > given.at
        if is_hidden or (settled and settled.isdisjoint(asked)):
            raise BadRecord(
                "this looks like another Prodigy pass over the text than that in "
                f"{short_repr(other.source)}, and one would erase the other; put all passes in one "
                "file, as `prodigy db-merge` and `db-out` do, or give a correction by the item's id"
            )


FORMAT = ExportFormat(
    Reader,
    recognises,
    may_have_written,
    resembles=lambda record, _: "answer" in record,
    replacement_checks={_LABELS_OF_PASS: _check_erases_no_pass},
)
