"""Finds what a Label Studio project's labelling interface asks, and which fields it shows."""

import re
from collections.abc import Collection, Iterator, Mapping
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from msgspec import Struct

from aldaemon.errors import short_repr
from aldaemon.records import TaskName
from aldaemon.tools.exports import ITEM_ID
from aldaemon.tools.label_studio.results import class_name
from aldaemon.tools.protocol import Question, ToolError

_ONE_FIELD = re.compile(r"\$[^\s$\[{]+")
_FIELD_IN_TEXT = re.compile(r"\$(\w+(?:\.\w+)*)")


class _Input(Struct):
    type: str
    value: str = ""


class Control(Struct):
    """A tag that takes answers, as Label Studio has parsed it."""

    type: str
    to_name: list[str] = []
    inputs: list[_Input] = []
    labels: list[str] = []


class Page:
    def __init__(
        self, config: str, controls: Mapping[str, Control], declared: Collection[str] | None
    ) -> None:
        try:
            self._root = ElementTree.fromstring(config)
        except ElementTree.ParseError as error:
            raise ToolError(
                f"the project's labelling interface is not valid XML: {error}"
            ) from None
        self._tags = {tag.get("name"): tag for tag in self._root.iter()}
        self._controls, self._declared = controls, declared

    def questions(self) -> Iterator[Question]:
        for name, control in self._controls.items():
            if name in self._tags and control.inputs and (task := self._task(name)):
                labels = list(self.choice_paths(name)) or control.labels
                yield Question(name, task, labels, self._flaw(name))

    def choice_paths(self, name: str) -> dict[str, list[str]]:
        """Return each label's path, for a question whose choices form a tree."""
        tag = self._tags[name]
        if tag.tag != "Taxonomy" and not _is_set(tag, "allowNested"):
            return {}
        paths = _paths(tag, [], leaves_only=_is_set(tag, "leafsOnly"))
        return {class_name(path, self._declared): path for path in paths}

    def other_fields(self, name: str) -> dict[str, bool]:
        """Map the fields shown beside a question's text to whether an import requires them."""
        control, fields = self._controls[name], dict[str, bool]()
        for tag in self._root.iter():
            value = tag.get("value", "")
            if tag.get("name") == control.to_name[0]:
                continue
            found = [value[1:]] if _ONE_FIELD.fullmatch(value) else _FIELD_IN_TEXT.findall(value)
            for place, field in enumerate(found):
                # Label Studio checks the first field of each tag that has a name.
                fields[field] = fields.get(field) or (place == 0 and "name" in tag.attrib)
        ours = (control.inputs[0].value, ITEM_ID)
        return {field: needed for field, needed in fields.items() if field not in ours}

    def _task(self, name: str) -> TaskName | None:
        control, tag = self._controls[name], self._tags[name]
        shows = control.inputs[0].type
        if control.type == "Labels" and shows == "Text":
            return "spans"
        of_regions = _is_set(tag, "perRegion") or _is_set(tag, "labeling")
        if of_regions or shows not in ("Text", "HyperText"):
            return None
        if control.type == "Choices":
            return "multi-label" if _attribute(tag, "choice") == "multiple" else "single-label"
        if control.type == "Taxonomy":
            return "single-label" if _attribute(tag, "maxUsages") == "1" else "multi-label"
        return None

    def _flaw(self, name: str) -> str | None:
        targets = self._controls[name].to_name
        if len(targets) > 1:
            return (
                f"the tag {short_repr(name)} asks about {short_repr(targets)} together, but an "
                "item is one text; show one <Text> tag, and join the pool's columns with "
                "columns.text"
            )
        target = self._tags[targets[0]]
        value = target.get("value", "")
        if _attribute(target, "valueType") == "url":
            return (
                f'the tag {short_repr(targets[0])} has valueType="url", so its tasks hold '
                "addresses; remove that attribute, and put the texts themselves in the tasks"
            )
        if not _ONE_FIELD.fullmatch(value):
            return (
                f"the tag {short_repr(targets[0])} shows the template {short_repr(value)}; give it "
                'one field alone, such as value="$text", and put the other words in a <Header>'
            )
        return None


def _attribute(tag: Element, name: str) -> str:
    """The editor ignores the case of an attribute's name."""
    return next((value for key, value in tag.items() if key.lower() == name.lower()), "")


def _is_set(tag: Element, name: str) -> bool:
    return _attribute(tag, name).lower() == "true"


def _paths(parent: Element, above: list[str], leaves_only: bool) -> Iterator[list[str]]:
    for tag in parent:
        name = tag.get("alias") or tag.get("value")
        if tag.tag != "Choice" or not name:
            yield from _paths(tag, above, leaves_only)
            continue
        below = list(_paths(tag, [*above, name], leaves_only))
        if not (below and leaves_only):
            yield [*above, name]
        yield from below
