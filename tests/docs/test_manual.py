"""The manual stays in step with the product."""

import re
from pathlib import Path
from typing import get_args

import pytest

from aldaemon.cli import main
from aldaemon.config.section import Section
from aldaemon.config.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])


def setting_names():
    for name, field in Settings.model_fields.items():
        options = (field.annotation, *get_args(field.annotation))
        tables = [one for one in options if isinstance(one, type) and issubclass(one, Section)]
        yield from [f"{name}.{key}" for key in tables[0].model_fields] if tables else [name]


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")

    assert [name for name in setting_names() if f"`{name}`" not in page] == []


def test_every_command_is_documented():
    page = (ROOT / "docs" / "getting-started.md").read_text(encoding="utf-8")

    assert [name for name in main.commands if f"`{name} " not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
