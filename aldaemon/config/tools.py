"""The registry of annotation tools. To add a tool, give it a folder in `tools/` and a line here.

It holds only names, so that settings can be checked without importing any tool's code.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from aldaemon.errors import short_repr


class Tool(NamedTuple):
    title: str
    # How `connector.project` names a project. None for a tool that is read only through exports.
    projects: Literal["by number", "by name"] | None = None
    # The fields that mark its records or hold its answers. Batches avoid these column names.
    fields: tuple[str, ...] = ()


# The key is the name in the settings and, with underscores for hyphens, that of the folder.
# A record that several tools recognise belongs to the first of them.
TOOLS = {
    "label-studio": Tool("Label Studio", "by number", ("annotations", "completions", "result")),
    "doccano": Tool("doccano", "by number", ("annotation_approver", "cats", "entities")),
    "argilla": Tool("Argilla", "by name", ("responses",)),
    "prodigy": Tool("Prodigy", None, ("answer", "accept")),
}


def connectable() -> list[str]:
    """The names of the tools that the daemon can connect to."""
    return [name for name, tool in TOOLS.items() if tool.projects]


def one_of(names: Sequence[str], name: str) -> str:
    """Check a setting that names a tool."""
    if name not in names:
        choices = f"{', '.join(map(repr, names[:-1]))} or {names[-1]!r}"
        raise ValueError(f"should be {choices}, got {short_repr(name)}")
    return name
