"""Reading settings from a file or the command line, with errors that say what to change."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from aldaemon.config.sections import Section
from aldaemon.config.settings import Settings
from aldaemon.errors import ConfigError, short_repr

SectionT = TypeVar("SectionT", bound=Section)


def load_settings(path: Path, defaults: Mapping[str, Any] | None = None) -> Settings:
    """Read a project's settings file. `defaults` replace the defaults of this release."""
    return validated(Settings, merged(defaults or {}, written_values(path)), source=str(path))


def written_values(path: Path) -> dict[str, Any]:
    """The values in a settings file, unchecked and without defaults."""
    try:
        # With a final newline, an error on the last line names that line.
        return tomllib.loads(path.read_text(encoding="utf-8-sig") + "\n")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None


def validated(section: type[SectionT], values: Mapping[str, Any], source: str) -> SectionT:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        lines = (f"{source}: {_describe_error(section, detail)}" for detail in error.errors())
        raise ConfigError("\n".join(lines)) from None


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if nested else value
    return result


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `section.key=value` arguments into nested settings. Text needs no quotes."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise ConfigError(f"--set takes KEY=VALUE, got {short_repr(assignment)}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        values = merged(values, value)
    return values


def _describe_error(root: type[Section], detail: ErrorDetails) -> str:
    key = ".".join(str(part) for part in detail["loc"])
    if detail["type"] == "missing":
        return f"{key} is required"
    if detail["type"] == "extra_forbidden":
        allowed = _keys_beside(root, detail["loc"])
        close = difflib.get_close_matches(str(detail["loc"][-1]).lower(), allowed, n=1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        return f"{key} is not a setting{hint}; the settings here are {', '.join(allowed)}"
    if detail["type"] == "value_error":
        return f"{key}: {detail['ctx']['error']}".removeprefix(": ")
    wanted = "should be a table" if detail["type"] == "model_type" else detail["msg"]
    # A mistyped URL or token must not be echoed: the message may reach a log.
    secret = any(word in key for word in ("url", "token")) or detail["type"] == "model_type"
    got = f"a {type(detail['input']).__name__}" if secret else short_repr(detail["input"])
    return f"{key} {wanted.removeprefix('Input ')}, got {got}"


def _keys_beside(section: type[Section], location: tuple[int | str, ...]) -> list[str]:
    for part in location[:-1]:
        annotation = section.model_fields[str(part)].annotation
        section = next(
            option
            for option in (annotation, *get_args(annotation))
            if isinstance(option, type) and issubclass(option, Section)
        )
    return list(section.model_fields)
