"""From bytes to records: CSV, JSON, Excel, Parquet, CoNLL and RIS.

Each reader yields a record with its line number, or a Rejection for a record that it cannot read.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

import msgspec

from aldaemon.config import limits
from aldaemon.errors import AldaemonError
from aldaemon.records import Rejection

Record: TypeAlias = dict[str, Any]
Records: TypeAlias = Iterator[tuple[int, Record] | Rejection]
Part = TypeVar("Part")

KEPT_RECORD_LENGTH = 64 * 1024
# The body of a Label Studio webhook holds its project's secret.
_WEBHOOK_TOKEN = re.compile(r'("token":\s*")[^"]*')


class BadFile(AldaemonError):
    """A file, or the rest of it, cannot be read. The caller adds the file's name."""


def in_mebibytes(size: int) -> str:
    return f"{size // limits.MEBIBYTE:,} MiB"


TOO_LONG = f"the record is larger than the limit of {in_mebibytes(limits.MAX_RECORD_BYTES)}"


def rejection(line: int, cause: object, record: object = "") -> Rejection:
    """Reject a record, keeping its text in a form that any log or database accepts."""
    text = record if isinstance(record, str) else msgspec.json.encode(record).decode()
    kept = text[:KEPT_RECORD_LENGTH].rstrip("\r\n")
    if '"action"' in kept:
        kept = _WEBHOOK_TOKEN.sub(r"\1hidden", kept)
    return Rejection(line, storable(str(cause)), storable(kept))


def in_portions(
    parts: Iterable[Part], weigh: Callable[[Part], int], limit: int, most_parts: float = math.inf
) -> Iterator[list[Part]]:
    """Group parts so that little is held in memory. A group ends once it weighs `limit`."""
    portion: list[Part] = []
    weight = 0
    for part in parts:
        portion.append(part)
        weight += weigh(part)
        if weight >= limit or len(portion) >= most_parts:
            yield portion
            portion, weight = [], 0
    if portion:
        yield portion


def storable(text: str) -> str:
    """Replace the surrogates that stand for undecodable bytes, in a line or in a file's name."""
    return text.encode(errors="replace").decode()
