"""The records of annotation tools, told from our own and from each other by their fields."""

from collections.abc import Mapping
from typing import Any

from aldaemon.formats.reading import Reading
from aldaemon.formats.tools import argilla, doccano, label_studio, prodigy
from aldaemon.records import Annotation

_TOOLS = (
    (label_studio.recognises, label_studio.read),
    (doccano.recognises, doccano.read),
    (argilla.recognises, argilla.read),
    (prodigy.recognises, prodigy.read),
)


def tool_annotations(
    record: Mapping[str, Any], reading: Reading, file_name: str
) -> list[Annotation] | None:
    """The annotations in a tool's record, or None if the record is no tool's."""
    for recognises, read in _TOOLS:
        if recognises(record):
            return read(record, reading, file_name)
    return None
