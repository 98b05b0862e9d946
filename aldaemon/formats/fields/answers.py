"""Turns records in aldaemon's own format into annotations. Only their form is checked here."""

from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from aldaemon.config.limits import MAX_LABELS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record
from aldaemon.formats.containers import cells as cell
from aldaemon.formats.containers.field_names import (
    ANSWERS,
    BATCH_FIELDS,
    OUR_FIELDS,
    find_field,
    folded,
    listed,
)
from aldaemon.formats.fields import multi_hot
from aldaemon.formats.fields.content import ContentFields
from aldaemon.formats.fields.offsets import in_own_units
from aldaemon.formats.fields.quotes import marked_item, placed_on, quote_of
from aldaemon.formats.fields.span_cells import spans_in_cell
from aldaemon.formats.fields.values import flag_of, label_of, name_in, time_of, words_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Span, TaskName

# These fields can hold each task's answer. The first is the one that aldaemon writes.
ANSWER_FIELDS: dict[TaskName, tuple[str, ...]] = {
    "single-label": ("label", "labels"),
    "multi-label": ("labels", "label"),
    "spans": ("spans", "tags", "label", "labels"),
}
CATEGORIES = "cats"  # This is spaCy's table of a 1 or a 0 for each label.
_LONGEST_CELL = 32_767


class AnswerFields:
    """Reads annotations from records with these fields. `start` is the file's first records."""

    def __init__(
        self, fields: Sequence[str], options: ReadOptions, cells: bool, start: Sequence[Record] = ()
    ) -> None:
        self._task, self._cells, self._fields = options.task, cells, fields
        self._known, self._order = options.known, options.labels
        self._content = ContentFields(fields, options, cells)
        self._may_have_content = bool(self._content.texts) or not self._content.text_alone
        self._ids = [
            field
            for name in ("item_id", options.columns.id, "id")
            if (field := find_field(fields, name))
        ]
        self._skip, self._retract, self._annotator, self._at = (
            find_field(fields, name) for name in ("skip", "retract", "annotator", "at")
        )
        named = find_field(fields, options.columns.label)
        usual = (find_field(fields, name) for name in ANSWER_FIELDS[options.task])
        self.answers = [named] if named else list(filter(None, usual))
        self._table = None if self._task == "spans" else named or find_field(fields, CATEGORIES)
        if self._table and not self.answers:
            self.answers = [self._table]
        used = {*self._ids, *self._content.texts, *self.answers, self._table}
        self._others = [f for f in fields if f not in used and folded(f) not in OUR_FIELDS]
        self._from_batch = find_field(fields, *BATCH_FIELDS) is not None and not any(
            map(_is_misspelt_answer, fields)
        )
        self._declared = options.declared
        self._is_multi_hot = self._task == "multi-label" and self._shows_multi_hot(start)

    def _shows_multi_hot(self, start: Sequence[Record]) -> bool:
        lists = []
        for value in (record.get(field) for record in start for field in self.answers[:1]):
            with suppress(BadRecord):
                if not _is_blank(value):
                    lists.append(multi_hot.flags_in(self._split(value), self._cells))
                    if lists[-1] is None:
                        return False
        return multi_hot.is_multi_hot(lists, self._order)

    def annotation(self, record: Record) -> Annotation | None:
        """Return the record's annotation, or None for an item that nobody has answered yet."""
        annotation = Annotation()
        given = [field for field in self.answers if not _is_blank(record[field])]
        if self._skip:
            annotation.skip = flag_of(record[self._skip], "skip")
        if self._retract:
            annotation.retract = flag_of(record[self._retract], "retract")
        if not (given or annotation.skip or annotation.retract):
            self._check_unanswered(record)
            return None
        has_content = self._identify(annotation, record)
        # In a record that holds the item's content, another task's fields are the item's data.
        if has_content or (given and folded(given[0]) == "spans"):
            given = given[:1]
        if len(given) + annotation.skip + annotation.retract > 1:
            given += ["skip"] * annotation.skip + ["retract"] * annotation.retract
            raise BadRecord(f"an annotation holds one answer, got {' and '.join(given)}")
        if given:
            if self._cells and self._task == "spans":
                self._check_text_is_whole(annotation, record)
            self.fill_answer(annotation, given[0], record[given[0]])
        if self._annotator:
            annotation.annotator = name_in(record[self._annotator], "annotator", self._cells)
        if self._at:
            annotation.at = time_of(record[self._at])
        if self._others or len(self._ids) > 1:
            annotation.extra = self._extra(record, annotation.id)
        return annotation

    def _extra(self, record: Record, item_id: str | None) -> dict[str, Any]:
        extra = {}
        for field in self._others:
            if isinstance(value := record[field], str | int | float) and value != "":
                extra[field] = (
                    cell.unguarded(value) if self._cells and type(value) is str else value
                )
        for field in self._ids[1:]:
            with suppress(BadRecord):
                if (name := name_in(record[field], "id", self._cells)) and name != item_id:
                    extra.setdefault("id", name)
        return extra

    def _identify(self, annotation: Annotation, record: Record) -> bool:
        for field in self._ids:
            if name := name_in(record[field], "id", self._cells):
                annotation.id = name
                break
        has_content = self._may_have_content and bool(self._content.fill(annotation, record))
        if annotation.id is None and not has_content:
            raise BadRecord(
                "the annotation has neither an id nor a text; if they have other names, "
                f"set columns.id or columns.text (the fields are {listed(self._fields)})"
            )
        if self._cells and annotation.text:
            annotation.text = cell.unguarded(annotation.text)
        return has_content

    def _check_text_is_whole(self, annotation: Annotation, record: Record) -> None:
        """A cell cannot hold a long text, and the spans of a part would be taken as complete."""
        text = self._content.text_in(record) or ""
        fills_the_cell = len(text) == _LONGEST_CELL
        if text.startswith(cell.TOO_LONG_MARK) or (
            fills_the_cell and self._known and not self._known.with_content(annotation)
        ):
            raise BadRecord(
                "the text is too long for a spreadsheet's cell, so the answer cannot be for all "
                "of it; mark its spans in an annotation tool or in a JSONL file"
            )

    def _check_unanswered(self, record: Record) -> None:
        """Accept a record that awaits its answer, but reject one whose answer may be missed."""
        names = {folded(field) for field, value in record.items() if not _is_blank(value)}
        if self._cells and self.answers:
            return
        wanted = ANSWER_FIELDS[self._task][0]
        if not self.answers and (other := names.intersection(ANSWERS)) and not self._from_batch:
            raise BadRecord(f"a {self._task} project takes {wanted}, got {listed(sorted(other))}")
        nothing_unknown = bool(self.answers) or names <= OUR_FIELDS
        is_item = nothing_unknown and bool(self._content.fill(Annotation(), record))
        if not (self._from_batch or is_item or (self._cells and nothing_unknown)):
            raise BadRecord(
                f"the record has no answer: give a value for {wanted}, skip or retract, or set "
                f"columns.label to the answer's field (the fields are {listed(record)})"
            )

    def fill_answer(self, annotation: Annotation, field: str, value: Any) -> None:
        if self._task == "spans":
            self._fill_spans(annotation, field, value)
        elif field == self._table and (table := self._table_in(value)) is not None:
            needed = self._declared.names if self._task == "multi-label" else ()
            self.fill_answer(annotation, "", multi_hot.labels_by_name(table, sorted(needed)))
        elif self._task == "multi-label":
            annotation.labels = self._labels(value)
        elif self._is_list_in_cell(value):
            self.fill_answer(annotation, "", self._split(value))
        elif not isinstance(value, list):
            annotation.label = self._label(value)
        elif len(value) == 1:
            annotation.label = self._label(value[0])
        elif (flags := multi_hot.flags_in(value, self._cells)) and sum(flags) == 1:
            (annotation.label,) = multi_hot.labels_by_position(flags, self._order)
        else:
            raise BadRecord(f"a single-label project takes one label, got {short_repr(value)}")

    def _is_list_in_cell(self, value: Any) -> bool:
        """Programs that write tables spell a list of one label as ['bug']."""
        may_be = self._cells and type(value) is str and value.startswith("[")
        return (
            may_be
            and not self._declared.find(value.strip())
            and cell.list_in_cell(value) is not None
        )

    def _table_in(self, value: Any) -> dict[str, Any] | None:
        if self._cells and isinstance(value, str) and value.lstrip().startswith("{"):
            value = (cell.list_in_cell(f"[{value}]") or [None])[0]
            if not isinstance(value, dict):
                raise BadRecord('a table of labels should look like {"a": 1, "b": 0}')
        if value == {}:
            raise BadRecord("the table of labels is empty; give a 1 or a 0 for each label")
        return value if isinstance(value, dict) else None

    def _split(self, value: Any) -> list[Any]:
        if self._cells and isinstance(value, str):
            return cell.labels_in_cell(value, self._declared)
        return value if isinstance(value, list) else [value]

    def _labels(self, value: Any) -> list[str]:
        labels = self._split(value)
        if len(labels) > MAX_LABELS:
            raise BadRecord(f"there are more labels than the limit of {MAX_LABELS:,}")
        if not self._order and multi_hot.are_scores(labels, self._cells):
            raise BadRecord(
                f"{short_repr(value)} looks like a model's scores and not an answer; if these "
                "numbers are labels, declare them in `labels`"
            )
        flags = multi_hot.flags_in(labels, self._cells)
        if flags and (self._is_multi_hot or multi_hot.is_multi_hot([flags], self._order)):
            return multi_hot.labels_by_position(flags, self._order)
        return list(dict.fromkeys(map(self._label, labels)))

    def _fill_spans(self, annotation: Annotation, field: str, value: Any) -> None:
        if self._cells and isinstance(value, str) and folded(field) != "tags":
            if (spelt := cell.list_in_cell(value)) is None:
                annotation.spans = self._spans_by_words(annotation, cell.unguarded(value))
                return
            value = spelt
        if folded(field) == "tags" or (value and type(value) is list and type(value[0]) is str):
            annotation.tags = [tag.strip() for tag in words_of(value, "tags", self._cells)]
        elif isinstance(value, list):
            quotes = list(map(quote_of, value))
            if any(one.words for one in quotes) and (item := marked_item(annotation, self._known)):
                annotation.spans = placed_on(item, quotes)
            else:
                annotation.spans = list(dict.fromkeys(one.span for one in quotes))
        else:
            raise BadRecord(
                f"a spans project takes a list of spans or tags, got {short_repr(value)}"
            )

    def _spans_by_words(self, annotation: Annotation, value: str) -> list[Span]:
        if cell.says_none(value):
            return []
        if len(value) == _LONGEST_CELL or value.startswith(cell.TOO_LONG_MARK):
            raise BadRecord("the spans are too many for a cell; give them in a JSONL file")
        if (item := marked_item(annotation, self._known)) is None:
            raise BadRecord("spans that are given by their words need the row's text column")
        spans = in_own_units(item, spans_in_cell(value, item.display_text))
        return [Span(span.start, span.end, self._label(span.label)) for span in spans]

    def _label(self, value: Any) -> str:
        if type(value) is str and not self._cells:
            return label_of(value)
        # Cells and JSON numbers can spell one label in many ways, such as Pos, TRUE or 1.0.
        if (label := label_of(value)) in self._declared.names:
            return label
        if label in cell.SPREADSHEET_ERRORS:
            raise BadRecord(f"the cell holds the error {label} in place of a label")
        if type(value) is float and repr(value) in self._declared.names:
            return repr(value)
        label = self._declared.find(label) or label_of(cell.name_in_cell(label))
        return self._declared.find(label) or label


def _is_misspelt_answer(field: str) -> bool:
    name = folded(field[:20])
    return name not in ANSWERS and bool(get_close_matches(name, ANSWERS, cutoff=0.8))


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
