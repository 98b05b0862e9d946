"""Reads RIS, in which reference managers and bibliographic databases export papers."""

from collections.abc import Iterable, Iterator

import rispy

from aldaemon.config.limits import MAX_RECORD_BYTES
from aldaemon.errors import BadRecord
from aldaemon.formats.containers import BadFile, Record, Records, rejection
from aldaemon.formats.containers.decoding import check_line
from aldaemon.formats.containers.field_names import ABSTRACTS, TITLES

# `LB` is a citation key, but its usual name, "label", would be taken for an answer.
_NAMES = rispy.TAG_KEY_MAPPING | {"LB": "citation_label"}


def ris_records(lines: Iterable[str], encoding: str) -> Records:
    # Unless told otherwise, the parser keeps only the first paragraph of an abstract.
    parser = rispy.RisParser(mapping=_NAMES, enforce_list_tags=False, skip_unknown_tags=True)
    number = 0
    for number, block in _references(lines):
        source = "\n".join(block)
        try:
            check_line(source, encoding)
            [paper] = parser.parse_lines(iter([*block, "ER  - "]))
        except BadRecord as error:
            yield rejection(number, error, source)
        except (KeyError, TypeError, ValueError):
            yield rejection(
                number, "this is not a RIS reference; each line should be TAG  - value", source
            )
        else:
            yield number, _with_usual_names(paper)
    if not number:
        raise BadFile('no line starts with "TY  -", as each reference of a RIS file does')


def _references(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield each reference's line number and lines. One without `ER` ends at the next."""
    block: list[str] = []
    first = size = 0
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff").rstrip()
        if block and line.startswith(("TY  -", "ER  -")):
            yield first, block
            block = []
        if line.startswith("TY  -"):
            first, block, size = number, [line], len(line)
        elif block and line and size <= MAX_RECORD_BYTES:
            block.append(line)
            size += len(line) + 1
    if block:
        yield first, block


def _with_usual_names(paper: Record) -> Record:
    for name, spellings in (("title", TITLES), ("abstract", ABSTRACTS)):
        given = [paper.pop(spelling) for spelling in spellings if spelling in paper]
        value = next(filter(None, given), "")
        paper[name] = value if isinstance(value, str) else "\n".join(value)
    return paper
