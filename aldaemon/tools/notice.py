"""The stop notice, put before a project's own instructions in a form that can be taken off."""

import re

HEADING = "Stop labelling"

_OPENING = f"**{HEADING} (aldaemon).** "
_CLOSING = "\n\n---\n\n"
_NOTICE = re.compile(rf"{re.escape(_OPENING)}[^\n]*(\s*\n---\s*|$)")


def in_markdown(instructions: str, notice: str | None) -> str:
    own = _NOTICE.sub("", instructions, count=1)
    if notice is None:
        return own
    plain = re.sub(r"([\\`*_\[\]<>&])", r"\\\1", " ".join(notice.split()))
    return f"{_OPENING}{plain}{_CLOSING}{own}".strip()
