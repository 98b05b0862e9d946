"""Works out which columns of a CoNLL file hold the tokens, parts of speech and tags."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from aldaemon.learning.spans.iob import is_tag, spans_of_tags

Rows: TypeAlias = list[list[str]]  # These are the rows of one sentence.

_PLACEHOLDERS = frozenset(("-X-", "_", "-"))
# CoNLL-U numbers a contraction as `3-4` before its parts, and an implied word as `5.1`.
_NO_WORD = re.compile(r"[0-9]+[-.][0-9]+")
_NUMBER = re.compile(r"[0-9]+([-.][0-9]+)?")
_CHUNK = re.compile(r".[-_](NP|VP|PP|ADVP|ADJP|SBAR|PRT|CONJP|INTJ|LST|UCP|NC|VC|PC)")
_BARE_LABEL = re.compile(r"[^\W\d_][\w.-]*\w")
_IN_MISC = re.compile(r"(?:^|\|)(?:ner?|name)=([^|]+)", re.IGNORECASE)
_CONLLU_WIDTH, _UPOS, _XPOS, _MISC = 10, 3, 4, 9


@dataclass(frozen=True)
class TagColumn:
    place: int
    bare: bool = False  # The tags look like PERSON, with no B- or I-.
    in_misc: bool = False  # The tags look like NER=B-PER, in CoNLL-U's MISC column.

    @property
    def name(self) -> str:
        return f"column_{self.place + 1}"

    def tags(self, rows: Rows) -> list[str]:
        cells = [row[self.place] for row in rows]
        if self.in_misc:
            return [found[1] if (found := _IN_MISC.search(cell)) else "O" for cell in cells]
        if self.bare:
            return [f"I-{cell}" if _is_bare_label(cell) else cell for cell in cells]
        return cells


@dataclass(frozen=True)
class Layout:
    token: int
    pos: int | None
    # There are several if nothing shows which of them holds the answer.
    tags: tuple[TagColumn, ...]
    is_treebank: bool
    is_numbered: bool  # The first column numbers the tokens.
    # These seemed to be empty or to hold nested tags, but a later sentence may show otherwise.
    passed_over: tuple[TagColumn, ...]
    tagged: tuple[TagColumn, ...]  # These are all columns of tags, even phrase chunks.

    def fits(self, rows: Rows) -> bool:
        """Whether a sentence numbers its tokens as the rest do. Joined files may differ."""
        if self.is_numbered:
            return all(_NUMBER.fullmatch(row[0]) for row in rows)
        if self.token or len(rows) < 3 or len(rows[0]) < 3 or rows[0][0] not in ("0", "1"):
            return True
        return any(row[0] != str(number) for number, row in enumerate(rows, int(rows[0][0])))

    def tags_in(self, rows: Rows) -> tuple[TagColumn, ...]:
        """Return the `tags` columns, and any other that marks words which they leave out."""
        if len(self.tags) != 1 or not self.passed_over:
            return self.tags
        outside = [at for at, tag in enumerate(self.tags[0].tags(rows)) if tag in ("O", "o")]
        found = ((one, one.tags(rows)) for one in self.passed_over)
        rivals = (
            one for one, tags in found if any(tags[at][1:] and is_tag(tags[at]) for at in outside)
        )
        return (*self.tags, *rivals)

    def words(self, rows: Rows) -> Rows:
        return [row for row in rows if not _NO_WORD.fullmatch(row[0])] if self.is_treebank else rows


def layout_of(sentences: Sequence[Rows]) -> Layout:
    """Work out the layout from sentences whose rows all have the same number of cells."""
    rows = list(chain.from_iterable(sentences))
    width = len(rows[0])
    columns = [Counter(row[place] for row in rows) for place in range(width)]
    tagged = [one for place in range(width) if (one := _tag_column(place, columns[place]))]
    if tagged and tagged[0].place == 0 and (len(tagged) > 1 or width != 2 or len(rows) < 2):
        del tagged[0]  # These are words. Only a file of two columns can start with its tags.
    free = [place for place in range(width) if all(one.place != place for one in tagged)]
    token = next((at for at in free if _holds_words(at, columns[at], sentences)), free[0])
    is_treebank = width >= _CONLLU_WIDTH and token == 1
    if is_treebank and not tagged and any(map(_IN_MISC.search, columns[_MISC])):
        tagged = [TagColumn(_MISC, in_misc=True)]
    all_tagged, tagged = tuple(tagged), _without_chunks(tagged, columns, token)
    if is_treebank:
        places = [_UPOS, _XPOS]
    else:
        places = [token + 2 if _holds_lemmas(token + 1, token, rows) else token + 1]
    taken = {one.place for one in tagged}
    usable = (at for at in places if at < width and at not in taken)
    pos = next((at for at in usable if not columns[at].keys() <= _PLACEHOLDERS), None)
    tags = _outermost(tagged, rows)
    sparse = [
        TagColumn(at) for at in free[1:] if all(map(is_tag, columns[at].keys() - _PLACEHOLDERS))
    ]
    passed_over = (*(one for one in tagged if one not in tags), *([] if is_treebank else sparse))
    is_numbered = token > 0 and all(map(_NUMBER.fullmatch, columns[0]))
    return Layout(token, pos, tags, is_treebank, is_numbered, passed_over, all_tagged)


def share(column: Counter[str], fits: Callable[[str], object]) -> float:
    return sum(count for cell, count in column.items() if fits(cell)) / column.total()


def _is_bare_label(cell: str) -> bool:
    return bool(_BARE_LABEL.fullmatch(cell)) and not is_tag(cell)


def _tag_column(place: int, column: Counter[str]) -> TagColumn | None:
    """A few invalid tags cause their own sentences to be rejected, not the whole column."""
    outside, tags = share(column, "O".__eq__), share(column, is_tag)
    if outside >= 0.3 and share(column, _is_bare_label) > tags - outside:
        return TagColumn(place, bare=True)
    return TagColumn(place) if tags >= 0.5 else None


def _holds_words(place: int, column: Counter[str], sentences: Sequence[Rows]) -> bool:
    """Whether the column holds words, and not token numbers or the name of a document."""
    longer = [rows for rows in sentences if len(rows) > 1]
    if not longer:
        return not (place == 0 and column.keys() == {"1"})
    varies = any(row[place] != rows[0][place] for rows in longer for row in rows)
    return varies and share(column, _NUMBER.fullmatch) < 1


def _holds_lemmas(place: int, token: int, rows: Rows) -> bool:
    if place + 1 >= len(rows[0]):
        return False
    words = [row for row in rows if len(row[token]) > 3 and row[token].isalpha()]
    return 2 * sum(row[place][:4].lower() == row[token][:4].lower() for row in words) > len(words)


def _without_chunks(
    tagged: list[TagColumn], columns: list[Counter[str]], token: int
) -> list[TagColumn]:
    """Phrase chunks are the answer only in a file that has no other tags."""

    def labels(place: int) -> set[str]:
        return {cell[2:] for cell in columns[place] if cell != "O"}

    def is_chunks(place: int) -> bool:
        inside = 1 - share(columns[place], "O".__eq__)
        if share(columns[place], _CHUNK.fullmatch) > inside / 2:
            return True
        # Chunks with other names cover nearly every word, and lie between the POS and the tags.
        is_between = token + 1 < tagged[0].place <= place < tagged[-1].place
        return is_between and inside >= 0.7 and not labels(place) & labels(tagged[-1].place)

    return [one for one in tagged if not is_chunks(one.place)] or tagged[-1:]


def _outermost(tagged: list[TagColumn], rows: Rows) -> tuple[TagColumn, ...]:
    """Return the column whose spans contain those of the others, or else all the columns."""
    if len(tagged) < 2:
        return tuple(tagged)
    spans = [
        set(spans_of_tags([tag if is_tag(tag) else "O" for tag in one.tags(rows)]))
        for one in tagged
    ]
    covered = [{at for span in found for at in range(span.start, span.end)} for found in spans]
    widest = max(range(len(tagged)), key=lambda number: len(covered[number]))
    for found, inner in zip(spans, covered, strict=True):
        if found and found != spans[widest]:
            within = len(inner & covered[widest]) >= 0.9 * len(inner) and inner != covered[widest]
            # If most spans are equal, this is a second opinion, such as a model's, not nesting.
            if not within or 2 * len(found & spans[widest]) >= len(found):
                return tuple(tagged)
    return (tagged[widest],)
