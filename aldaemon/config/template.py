"""The commented `aldaemon.toml` that a new project starts with."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import tomlkit

from aldaemon.errors import ConfigError

_SECRET_PARAMETER = re.compile(r"[?&;#,][\w-]*(pass|pwd|secret|token|auth)[\w-]*=", re.IGNORECASE)

_HEADER = """\
## The settings of an aldaemon project. Paths are relative to this folder.
## To use an example below, remove the # before it. Restart the daemon after any change.
## docs/reference/settings.md in aldaemon's source lists every setting."""

# For each table, the settings that a new user needs first, with an example and a description.
_HINTS: dict[str, dict[str, tuple[object, str]]] = {
    "": {
        "name": ("", "The project's name, which is part of the keys of its Redis streams."),
        "task": ("", 'The task is "single-label", "multi-label" or "spans".'),
        "pool": ("", "The items to choose from."),
        "labels": (["bug", "billing"], "The allowed labels. By default, any label is allowed."),
        "confidence_set": (
            "other.jsonl",
            "Unlabelled items for the stopping rule. By default, part of the pool is set aside.",
        ),
        "seed": (0, "The same seed and the same labels give the same batches."),
    },
    "columns": {
        "id": ("id", "The column of ids. If the pool has none, ids are made from the texts."),
        "text": ("text", "The column of texts. A list of columns is joined into one text."),
        "show": (["source"], "Other columns that annotators should see."),
    },
    "files": {"batch_formats": (["xlsx"], 'Also write each batch as "xlsx" or "csv", to fill in.')},
    "features": {
        "kind": ("words", 'With "words", nothing is downloaded, but more labels are needed.')
    },
    "model": {
        "kind": (
            "linear-svm",
            'Others are "gaussian-svm", "maxent", "bayesian-logistic" or an import path.',
        )
    },
    "selection": {
        "strategy": ("uncertainty", 'How to choose items: "uncertainty", "random" or "committee".'),
        "batch_size": (50, "The number of items in a batch."),
    },
    "stopping": {
        "falls": (3, "Stop when the model's confidence has fallen this many rounds in a row."),
        "when_settled": (False, "If true, also stop as soon as the predictions have settled."),
        "budget": (5000, "Stop at this many labelled items. By default, there is no limit."),
    },
    "audit": {"items": (200, "Also label this many random items, to estimate the model's score.")},
    "redis": {
        "url": ("redis://127.0.0.1:6379/0", "A Redis server. By default, the daemon runs its own.")
    },
    "workers": {"count": (2, "The number of workers to start. Use 0 if they all run elsewhere.")},
}


def check_holds_no_secret(values: Mapping[str, Any], table: str = "") -> None:
    """People copy and commit the file, so no address in it may contain a password."""
    for key, value in values.items():
        name = f"{table}{key}"
        if isinstance(value, Mapping):
            check_holds_no_secret(value, f"{name}.")
        elif isinstance(value, str) and (key == "url" or "://" in value) and _has_password(value):
            instead = (
                "leave it out, and put the whole URL in the environment variable ALDAEMON_REDIS_URL"
                if name == "redis.url"
                else "give the address alone"
            )
            raise ConfigError(
                f"{name} holds a password or a user's name, and others can read aldaemon.toml; "
                f"{instead}"
            )


def _has_password(url: str) -> bool:
    # A URL parser would take a password that contains an unescaped / or # for a path.
    has_user = "@" in url and not url.strip().startswith("unix:///")
    return has_user or bool(_SECRET_PARAMETER.search(unquote(url)))


def commented_config(values: Mapping[str, Any]) -> str:
    tables = {key: value for key, value in values.items() if isinstance(value, Mapping)}
    tables[""] = {key: value for key, value in values.items() if key not in tables}
    blocks = [_HEADER]
    for table in {**_HINTS, **tables}:
        hints, given = _HINTS.get(table, {}), tables.get(table, {})
        lines = [f"[{table}]"] if table else []
        for key in {**hints, **given}:
            example, description = hints.get(key, (None, ""))
            setting = f"{key} = {_inline(given.get(key, example))}"
            comment = f"## {description}\n" if description else ""
            lines.append(comment + (setting if key in given else f"# {setting}"))
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def _inline(value: Any) -> str:
    holder = tomlkit.inline_table()
    holder["value"] = value
    return holder.as_string().removeprefix("{value = ").removesuffix("}")
