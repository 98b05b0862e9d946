"""Reads labels given as a 0 or a 1 for each class, either by position or by name."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.field_names import listed

_IN_CELLS = {"0": 0, "1": 1, "0.0": 0, "1.0": 1}
_SCORE = re.compile(r"[01](\.[0-9]+)?|[0-9](\.[0-9]+)?e-[0-9]+")


def flags_in(values: object, cells: bool) -> list[bool] | None:
    """Return the values as flags, if they are a list of two or more zeros and ones."""
    if not isinstance(values, list) or len(values) < 2:
        return None
    if cells:
        values = [_IN_CELLS.get(str(value).strip().lstrip("'"), value) for value in values]
    return [bool(value) for value in values] if all(value in (0, 1) for value in values) else None


def are_scores(values: Sequence[object], cells: bool) -> bool:
    """Whether these are two or more numbers from 0 to 1, and not all of them flags."""
    if len(values) < 2 or (type(values[0]) is str and not cells):
        return False
    spelt = (str(value).strip() for value in values)
    is_score = (_SCORE.fullmatch(one) and float(one) <= 1 for one in spelt)
    return all(is_score) and flags_in(values, cells) is None


def is_multi_hot(lists: Iterable[list[bool] | None], declared: Sequence[str] | None) -> bool:
    """`[0, 1]` could also name the labels 0 and 1, so something must show that it does not."""
    found = list(lists)
    vectors = [flags for flags in found if flags]
    if not vectors or len(vectors) < len(found):
        return False
    if declared and not {"0", "1"} <= set(declared):
        return True
    repeats = any(len(set(flags)) < len(flags) for flags in vectors)
    return repeats or (not declared and len(set(map(tuple, vectors))) > 1)


def labels_by_position(flags: Sequence[bool], declared: Sequence[str] | None) -> list[str]:
    if len(flags) != len(declared or ()):
        raise BadRecord(
            f"the labels are a multi-hot vector, with a 0 or a 1 for each of {len(flags)} classes; "
            f"declare those {len(flags)} as the project's `labels`, in the vector's order"
        )
    return [label for label, flag in zip(declared or (), flags, strict=True) if flag]


def labels_by_name(table: dict[str, Any], needed: Iterable[str]) -> list[str]:
    """Read spaCy's `cats`, in which a label that is left out is unknown, not absent."""
    for label, value in table.items():
        if value not in (0, 1):
            raise BadRecord(
                f"{short_repr(label)} should be 1 or 0, got {short_repr(value)}; a score is not an "
                "answer"
            )
    judged = set(map(str.casefold, table))
    if left := [label for label in needed if label.casefold() not in judged]:
        raise BadRecord(f"the answer is partial: give a 1 or a 0 for {listed(left)} too")
    return [label for label, value in table.items() if value]
