"""Opens a tool's client, and answers the questions that `init` and `doctor` ask of a tool."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path

from aldaemon.config.sections import Connector
from aldaemon.config.settings import Settings
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Item, Rejection, TaskName
from aldaemon.tools.exports import ITEM_ID, tool_module
from aldaemon.tools.protocol import Access, ToolClient, ToolError, ToolProject, Wanted, id_of_text
from aldaemon.tools.shown_fields import explain_missing, missing_fields, outgoing_fields

_ITEM_FIELDS = ("id", "text", "tokens", "pos", "vector")
_ITEMS_CHECKED = 10_000


def connect(
    connector: Connector,
    root: Path,
    wanted: Wanted,
    pause: Callable[[ToolError, int], bool] | None = None,
) -> ToolClient:
    """Find the token and prepare a client. Nothing is sent yet."""
    from aldaemon.tools.http import find_token

    access = Access(find_token(connector, root), pause)
    client: ToolClient = tool_module(connector.kind, "client").Client(connector, access, wanted)
    return client


def describe(
    connector: Connector,
    root: Path,
    task: TaskName | None = None,
    labels: Sequence[str] | None = None,
) -> ToolProject:
    """Return what the tool's project asks of annotators. It must suit `task`, if given."""
    with closing(connect(connector, root, Wanted(task, tuple(labels or ()) or None))) as tool:
        return tool.open()


def check_pool(settings: Settings, root: Path) -> None:
    """Reject a pool that lacks a field which the tool requires of every item."""
    from aldaemon.formats.pools import read_pool

    if settings.connector is None:
        return
    shows = describe(settings.connector, root, settings.task, settings.labels).shows
    found: dict[str, object] = {}
    for entry in islice(read_pool(root / settings.pool, ReadOptions.of(settings)), _ITEMS_CHECKED):
        if not isinstance(entry, Rejection):
            found |= outgoing_fields(entry[1], shows, settings.columns)
        if not missing_fields(found, shows):
            return
    if names := missing_fields(found, shows):
        raise ToolError(explain_missing(names, settings.pool))


def existing_items(
    connector: Connector, root: Path, task: TaskName | None = None
) -> Iterator[Item]:
    """Yield each item that is already in the tool once, with the tool's other fields."""
    with closing(connect(connector, root, Wanted(task))) as tool:
        tool.open()
        remotes = tool.read(everything=True).tasks
    by_id: dict[str, dict[str, Item]] = defaultdict(dict)
    for remote in remotes:
        if remote.text and remote.text.strip():
            extra = {
                f"tool_{name}" if name in _ITEM_FIELDS else name: value
                for name, value in remote.fields.items()
            }
            item = Item(remote.item, remote.text, extra=extra | {"tool_task": remote.key})
            by_id[remote.item].setdefault(id_of_text(remote.text), item)
    items: dict[str, Item] = {}
    for by_text in by_id.values():
        for text_id, item in by_text.items():
            if len(by_text) > 1:  # An id that several texts share cannot identify an item.
                item.extra[f"tool_{ITEM_ID}"], item.id = item.id, text_id
            items.setdefault(item.id, item)
    yield from items.values()
