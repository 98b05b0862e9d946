"""Live annotation tools. The daemon drives `link.Link`; these calls serve `init` and `doctor`."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from aldaemon.config.connector import Connector
from aldaemon.connectors.tool import Access, Tool, ToolError, ToolProject
from aldaemon.records import Item, TaskName

__all__ = ["ToolProject", "connect", "describe", "existing_items"]

_ITEM_FIELDS = ("id", "text", "tokens", "pos", "vector")


def connect(
    connector: Connector,
    root: Path,
    task: TaskName | None,
    pause: Callable[[ToolError, int], bool] | None = None,
) -> Tool:
    """Find the token and prepare a client. Nothing is sent yet."""
    from aldaemon.connectors.argilla import Argilla
    from aldaemon.connectors.doccano import Doccano
    from aldaemon.connectors.http import find_token
    from aldaemon.connectors.label_studio import LabelStudio

    access = Access(find_token(connector, root), pause)
    match connector.kind:
        case "label-studio":
            return LabelStudio(connector, access, task)
        case "doccano":
            return Doccano(connector, access, task)
        case "argilla":
            return Argilla(connector, access, task)


def describe(connector: Connector, root: Path, task: TaskName | None = None) -> ToolProject:
    """What the tool's project asks of annotators. With `task`, it must suit that task."""
    with closing(connect(connector, root, task)) as tool:
        return tool.open()


def existing_items(
    connector: Connector, root: Path, task: TaskName | None = None
) -> Iterator[Item]:
    """The items that are in the tool already, each once, with the tool's other fields."""
    with closing(connect(connector, root, task)) as tool:
        tool.open()
        cards = tool.read(everything=True).cards
    seen = set()
    for card in cards:
        if card.text and card.text.strip() and card.item not in seen:
            seen.add(card.item)
            extra = {
                f"tool_{name}" if name in _ITEM_FIELDS else name: value
                for name, value in card.fields.items()
            }
            yield Item(card.item, card.text, extra=extra | {"tool_task": card.key})
