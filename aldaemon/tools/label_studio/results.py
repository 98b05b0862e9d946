"""Reads one Label Studio annotation, whether it came from an export or from the API."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.fields.offsets import in_own_units
from aldaemon.formats.fields.quotes import Quote, marked_item, placed, placed_in_html
from aldaemon.formats.fields.values import check_time, label_of, time_of
from aldaemon.formats.options import ReadOptions
from aldaemon.labels import PATH_JOINER
from aldaemon.records import Annotation, Span
from aldaemon.tools.exports import shaped, with_classes
from aldaemon.tools.label_studio.task_fields import TaskFields

# An answer gives classes or a number for the whole item, spans of its text, or something else.
Form = Literal["classes", "number", "regions", "other"]
_PLACES = frozenset(("start", "x", "points", "ranges"))


class Result(Struct):
    from_name: str = ""  # A relation between regions has none.
    id: str | int | None = None
    value: dict[str, Any] = {}


class _Offsets(Struct):
    start: int
    end: int


class _Region(Struct):
    start: int | str  # In HyperText, this is an XPath.
    end: int | str
    text: str | None = None
    labels: list[str] = []
    hypertextlabels: list[str] = []
    htmllabels: list[str] = []
    globalOffsets: _Offsets | None = None


class _Classes(Struct):
    choices: list[str | list[str]] = []
    taxonomy: list[list[str]] = []
    rating: float | None = None
    number: float | None = None


class _Review(Struct):
    accepted: bool | None = None
    created_at: str | None = None


class Work(Struct):
    """What Label Studio calls an annotation, and before 1.0 a completion."""

    result: list[Result] | None = None
    completed_by: int | str | dict[str, Any] | None = None
    was_cancelled: bool = False
    skipped: bool = False
    created_at: str | float | None = None
    updated_at: str | float | None = None
    last_action: str | None = None
    reviews: list[_Review | int] | None = None

    @property
    def annotator(self) -> str:
        user = self.completed_by
        user = user.get("id", user.get("email")) if isinstance(user, dict) else user
        return f"label-studio:{user}" if user else "label-studio"

    @property
    def is_skip(self) -> bool:
        """The result of a skip is only the suggestion that was on the screen."""
        return self.was_cancelled or self.skipped

    def answers(self) -> Iterator[tuple[str, Form, dict[str, Any]]]:
        """Yield each tag's name, with the form and the value of an answer to it."""
        results = [each for each in self.result or () if each.from_name]
        regions = {each.id for each in results if _PLACES & each.value.keys()} - {None}
        for each in results:
            yield each.from_name, form_of(each.value, each.id in regions), each.value


def form_of(value: Mapping[str, Any], about_a_region: bool = False) -> Form:
    if "start" in value and value.keys() & {"labels", "hypertextlabels", "htmllabels"}:
        return "regions"
    if about_a_region or _PLACES & value.keys():
        return "other"
    if value.keys() & {"choices", "taxonomy"}:
        return "classes"
    return "number" if value.keys() & {"rating", "number"} else "other"


def suits(form: Form, options: ReadOptions, is_named: bool) -> bool:
    if options.task == "spans":
        return form == "regions"
    return form == "classes" or (form == "number" and is_named)


def class_name(path: Sequence[str], declared: Collection[str] | None = None) -> str:
    """Name a taxonomy's choice by its whole path, since two branches may share a leaf's name.

    If the project declares the leaf's name and not the path, the leaf's name is used.
    """
    whole = PATH_JOINER.join(path)
    return path[-1] if declared and whole not in declared and path[-1] in declared else whole


def paths_in(value: Mapping[str, Any]) -> list[list[str]]:
    """Return what one result chose. A flat choice or a number is a path of one step."""
    chosen = shaped(value, _Classes, "Label Studio choice")
    numbers = [label_of(each) for each in (chosen.rating, chosen.number) if each is not None]
    paths = (*chosen.choices, *chosen.taxonomy, *numbers)
    return [[path] if isinstance(path, str) else path for path in paths if path]


def read_work(
    data: Mapping[str, Any], record: Mapping[str, Any], options: ReadOptions, control: str
) -> Annotation:
    """Read the answer to the tag `control` in one annotation of the task that holds `data`."""
    work = shaped(record, Work, "Label Studio annotation")
    blank = signed(TaskFields([data], options).blank(data), work)
    if blank.skip or blank.retract:
        return blank
    return filled(blank, work, options, control) or replace(blank, skip=True)


def signed(blank: Annotation, work: Work) -> Annotation:
    """Add the annotator and the time. This completes a skip, or work rejected in review."""
    at = _time(work.updated_at or work.created_at)
    reviews = [each for each in work.reviews or () if isinstance(each, _Review)]
    reviews.sort(key=lambda review: time_of(review.created_at) or 0)
    rejected = work.last_action == "rejected"
    if any(review.accepted is False for review in reviews):
        reviewed = time_of(reviews[-1].created_at) or 0
        redone = work.last_action == "updated" and (at or 0) > reviewed
        rejected = reviews[-1].accepted is False and not redone
        at = max(at or 0, reviewed) or None
    # Retract it, since an export from before the review may have stored its label.
    retract = rejected and not work.is_skip
    return replace(blank, annotator=work.annotator, at=at, skip=work.is_skip, retract=retract)


def filled(
    blank: Annotation, work: Work, options: ReadOptions, control: str | None
) -> Annotation | None:
    """Add the answer, or return None if the work answers only other questions."""
    answers = list(work.answers())
    values = [value for name, _, value in answers if name == control]
    if not all(suits(form, options, True) for name, form, _ in answers if name == control):
        raise BadRecord(f"the answer to {short_repr(control)} does not suit a {options.task} task")
    if options.task == "spans":
        return replace(blank, spans=_spans(blank, values, options))
    if answers and not values:
        return None
    names = [class_name(path, options.labels) for value in values for path in paths_in(value)]
    return with_classes(blank, names, options.task)


def _time(value: str | float | None) -> float | None:
    if isinstance(value, float):  # Versions before 1.0 give seconds.
        check_time(value)
        return value
    return time_of(value)


def _spans(blank: Annotation, values: object, options: ReadOptions) -> list[Span]:
    regions = shaped(values, list[_Region], "list of Label Studio text regions")
    quotes = [
        Quote(Span(*_offsets(region), name), region.text or None)
        for region in regions
        for name in (*region.labels, *region.hypertextlabels, *region.htmllabels)
    ]
    if (item := marked_item(blank, options.known)) is None:
        raise BadRecord("the task does not hold its text, so its spans cannot be placed")
    place = placed_in_html if any(isinstance(each.start, str) for each in regions) else placed
    return in_own_units(item, place(quotes, item.display_text))


def _offsets(region: _Region) -> tuple[int, int]:
    if isinstance(region.start, int) and isinstance(region.end, int):
        return region.start, region.end
    rendered = region.globalOffsets
    return (rendered.start, rendered.end) if rendered else (0, 0)
