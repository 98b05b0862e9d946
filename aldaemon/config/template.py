"""The commented `aldaemon.toml` that a new project starts with."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import tomlkit

from aldaemon.errors import ConfigError

_SECRET_PARAMETER = re.compile(r"[?&;#,][\w-]*(pass|pwd|secret|token|auth)[\w-]*=", re.IGNORECASE)

# For each table, the settings worth knowing first: an example value, and what it does.
_HINTS: dict[str, dict[str, tuple[object, str]]] = {
    "": {
        "name": ("", "names the Redis streams"),
        "task": ("", '"single-label", "multi-label" or "spans"'),
        "pool": ("", "the items to choose from"),
        "labels": (["bug", "billing"], "absent: labels are learnt as they appear"),
        "confidence_set": ("other.jsonl", "absent: a fifth of the pool is set aside"),
        "seed": (0, "the same seed and labels give the same batches"),
    },
    "columns": {
        "id": ("id", "absent from the file: ids are made from the texts"),
        "text": ("text", "a list of columns is joined into one text"),
        "show": (["source"], "other columns to send out in batches; the rest stay behind"),
    },
    "files": {"batch_formats": (["xlsx"], 'also write each batch as a sheet to fill in, or "csv"')},
    "features": {"kind": ("words", "needs no sentence model, but takes more labels")},
    "model": {
        "kind": ("linear-svm", '"gaussian-svm", "maxent", "bayesian-logistic", an import path')
    },
    "selection": {
        "strategy": ("uncertainty", '"random" or "committee"'),
        "batch_size": (50, "items; for spans, batch_words may stand in its place"),
    },
    "stopping": {
        "falls": (3, "stop after this many falls of confidence in a row"),
        "when_settled": (False, "true: stop at the `settled` advice"),
        "budget": (5000, "the most labels to hold; absent: no limit"),
    },
    "audit": {"items": (200, "label this many random items too, to estimate the model's score")},
    "redis": {"url": ("redis://127.0.0.1:6379/0", "absent: a private server on a Unix socket")},
    "workers": {"count": (2, "0 when they all run elsewhere")},
}


def check_holds_no_secret(values: Mapping[str, Any], table: str = "") -> None:
    """The file gets read, copied and committed, so no address in it may hold a password."""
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
    # Not parsed as a URL: a password with an unescaped / or # in it would pass for a path.
    has_user = "@" in url and not url.strip().startswith("unix:///")
    return has_user or bool(_SECRET_PARAMETER.search(unquote(url)))


def commented_config(values: Mapping[str, Any]) -> str:
    tables = {key: value for key, value in values.items() if isinstance(value, Mapping)}
    tables[""] = {key: value for key, value in values.items() if key not in tables}
    lines = ["# Paths are relative to this folder. Restart the daemon after a change."]
    for table in {**_HINTS, **tables}:
        hints, given = _HINTS.get(table, {}), tables.get(table, {})
        lines += ["", f"[{table}]"] if table else [""]
        for key in {**hints, **given}:
            example, meaning = hints.get(key, (None, ""))
            line = (
                f"{key} = {_inline(given[key])}"
                if key in given
                else f"# {key} = {_inline(example)}"
            )
            lines.append(f"{line:<36}  # {meaning}" if meaning else line)
    return "\n".join(lines) + "\n"


def _inline(value: Any) -> str:
    holder = tomlkit.inline_table()
    holder["value"] = value
    return holder.as_string().removeprefix("{value = ").removesuffix("}")
