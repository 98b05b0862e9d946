"""Whether the content that an answer carries is its item's, allowing for what tools do to it."""

import html
import re
from decimal import Decimal

from aldaemon.identity import letters, wording
from aldaemon.records import Annotation, Item

# A shorter beginning, such as "Your order", could be that of any text.
_SHORTEST_CUT = 40
_SHORTEST_MARKED_CUT = 12
_ELLIPSIS = re.compile(r"(\[?(\.\.\.|…)\]?)\s*$")
_ESCAPED_SPACE = re.compile(r"\\[nrt]|_x000[9AD]_|<br\s*/?>")
_QUOTING = re.compile(r"""["'\\\x00-\x1f]""")
_LOST = "?\ufffd"  # what an encoding puts for a character that it lacks
# Only a character outside ASCII can be lost, and an accent goes with its letter.
_LOSABLE = re.compile(r"(?:.?[\u0300-\u036f]|[^\x00-\x7f]|\?)+")
_FLOAT32_ERROR = 1e-7


def is_copy_of(annotation: Annotation, item: Item) -> bool:
    """Spacing, escaping, truncation and rounding may differ, but nothing else."""
    if annotation.vector is not None:
        ours = item.vector or ()
        return len(annotation.vector) == len(ours) and all(
            map(_is_rounded, annotation.vector, ours)
        )
    theirs = wording(annotation) or ""
    if item.vector is not None and "text" not in item.extra:
        return theirs.strip() == item.id  # which is all that a tool can show of it
    uncut = _ELLIPSIS.sub("", theirs[-20:])
    is_marked = len(uncut) < len(theirs[-20:])
    whole, own = _unescaped(theirs), _unescaped(item.display_text)
    if _is_spelt_as(whole, own):
        return True
    kept = theirs[:-20] + uncut
    start = _unescaped(kept)
    if len(kept) < (_SHORTEST_MARKED_CUT if is_marked else _SHORTEST_CUT):
        return False
    # "Order 10" is another text than "Order 105", and no tool cuts off so little.
    return own.startswith(start) and (is_marked or not own[len(start) :].isdigit())


def _unescaped(text: str) -> str:
    return letters(_QUOTING.sub("", _ESCAPED_SPACE.sub("", html.unescape(text)))).decode()


def _is_spelt_as(theirs: str, ours: str) -> bool:
    if theirs == ours:
        return True
    has_lost = any(mark in theirs for mark in _LOST)
    same_ascii = has_lost and _LOSABLE.sub("?", theirs) == _LOSABLE.sub("?", ours)
    return same_ascii and _keeps(theirs, ours)


def _keeps(theirs: str, ours: str) -> bool:
    """Whether the characters that were not lost stand in our text, in their order."""
    rest = iter(ours)
    return all(character in rest for character in theirs if character not in _LOST)


def _is_rounded(theirs: float, ours: float) -> bool:
    exponent = Decimal(repr(theirs)).as_tuple().exponent
    step = 10.0 ** min(int(exponent), -1)
    return abs(theirs - ours) <= 0.5001 * step + _FLOAT32_ERROR * abs(ours)
