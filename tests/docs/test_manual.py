"""The manual's links work, and its reference agrees with the code."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from aldaemon.cli import main
from aldaemon.config.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


def defaults_in_code(section=Settings, prefix=""):
    for name, field in section.model_fields.items():
        types = (field.annotation, *get_args(field.annotation))
        if tables := [one for one in types if isinstance(one, type) and issubclass(one, BaseModel)]:
            yield from defaults_in_code(tables[0], f"{name}.")
        elif field.is_required():
            yield prefix + name, "required"
        else:
            yield prefix + name, field.get_default(call_default_factory=True)


def defaults_in_reference():
    page = read(ROOT / "docs/reference/settings.md")
    for name, default in re.findall(r"^\| `([\w.]+)` \| (.*?) \|", page, re.MULTILINE):
        if default.startswith("`"):
            yield name, tomllib.loads(f"value = {default.strip('`')}")["value"]
        else:
            yield name, {"required": "required", "unset": None}[default]


def test_the_reference_has_exactly_the_settings_and_defaults_of_the_code():
    assert dict(defaults_in_reference()) == dict(defaults_in_code())


def test_every_command_is_documented_and_every_documented_option_exists():
    manual = "\n".join(map(read, PAGES)).replace("\\\n", " ")
    for name, command in main.commands.items():
        uses = re.findall(rf"\baldaemon {name}\b([^`\n]*)", manual)
        options = {"--help", *(option for param in command.params for option in param.opts)}

        assert uses, name
        assert set(re.findall(r" (--?[a-z][\w-]*)", " ".join(uses))) <= options


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and anchor of each link or image, apart from those to other sites."""
    prose = re.sub(r"`[^`\n]*`", "", CODE_BLOCK.sub("", read(page)))
    for file, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)', prose):
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_exists(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_page_and_image_is_linked_to():
    linked = {target for page in PAGES for target, _ in links(page)}

    assert {*ROOT.glob("docs/**/*.md"), *ROOT.glob("docs/**/*.png")} - linked == set()


def test_pages_named_in_code_and_deployment_files_exist():
    patterns = ["aldaemon/**/*.py", "benchmarks/**/*.py", "deploy/**/*.*", "systemd/*"]
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        for page in re.findall(r"docs/[\w/-]+\.md", read(path)):
            assert (ROOT / page).exists(), path
