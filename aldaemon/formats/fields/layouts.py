"""Working out what a record's fields mean once for each set of fields, not once a record."""

from collections.abc import Callable
from typing import TypeVar

from aldaemon.config.limits import MAX_COLUMNS
from aldaemon.errors import BadRecord

Layout = TypeVar("Layout")


class Layouts(dict[tuple[str, ...], Layout]):
    def __init__(self, work_out: Callable[[tuple[str, ...]], Layout]) -> None:
        self._work_out = work_out

    def __missing__(self, fields: tuple[str, ...]) -> Layout:
        if len(fields) > MAX_COLUMNS:
            raise BadRecord(f"the record has more than the limit of {MAX_COLUMNS:,} fields")
        # A file whose every record has other fields must not fill the memory.
        if len(self) >= 256 or len(fields) > 1000:
            self.clear()
        layout = self[fields] = self._work_out(fields)
        return layout
