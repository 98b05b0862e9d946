"""Short ways to run the readers."""

from pathlib import Path

from aldaemon.config.sections import Columns, Files
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import read_pool
from aldaemon.records import Rejection
from aldaemon.tools.reading import read_annotation_file

CAPTURES = Path(__file__).parents[1] / "fixtures" / "tool-samples"


def read_options(task="single-label", labels=None, columns=None, **files):
    return ReadOptions(task, labels and tuple(labels), Columns(**columns or {}), Files(**files))


def parted(entries):
    """What was read, without its lines, and what was rejected."""
    entries = list(entries)
    rejections = [entry for entry in entries if isinstance(entry, Rejection)]
    return [entry[1] for entry in entries if not isinstance(entry, Rejection)], rejections


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def annotations_in(name, data, *settings, settled=True, **named):
    how = read_options(*settings, **named)
    return parted(read_annotation_file(Path(name), as_bytes(data), how, settled=settled))


def answers_in(name, data, *settings, **named):
    """The annotations of a file in which nothing is wrong."""
    annotations, rejections = annotations_in(name, data, *settings, **named)
    assert rejections == []
    return annotations


def pool_in(path, data, *settings, **named):
    path.write_bytes(as_bytes(data))
    return parted(read_pool(path, read_options(*settings, **named)))
