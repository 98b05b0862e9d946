"""The records of annotation tools, told from our own and from each other by their fields."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from aldaemon.formats.containers.sources import Record
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation
from aldaemon.tools.argilla import exports as argilla
from aldaemon.tools.doccano import exports as doccano
from aldaemon.tools.label_studio import exports as label_studio_exports
from aldaemon.tools.payloads import Source
from aldaemon.tools.prodigy import exports as prodigy


class Reader(Protocol):
    def read(self, record: Record) -> Iterable[Annotation]:
        """To be called once for each of the source's records, in their order."""


class Tool(NamedTuple):
    name: str
    # Each takes a record, and whether it is a table's row.
    recognises: Callable[[Record, bool], bool]  # it is this tool's, by its own marks
    may_have_written: Callable[[Record, bool], bool]  # it can be read as this tool's
    reader: Callable[[Source, ReadOptions], Reader]


# By their names in `files.format`.
TOOLS = {
    key: Tool(name, module.recognises, module.may_have_written, module.Reader)
    for key, name, module in (
        ("label-studio", "Label Studio", label_studio_exports),
        ("doccano", "doccano", doccano),
        ("argilla", "Argilla", argilla),
        ("prodigy", "Prodigy", prodigy),
    )
}


def tool_of(record: Record, cells: bool) -> Tool | None:
    for tool in TOOLS.values():
        if tool.recognises(record, cells):
            return tool
    return None
