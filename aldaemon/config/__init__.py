"""Settings, secrets, limits and the paths in a project folder."""

from typing import Any


def __getattr__(name: str) -> Any:
    # Scripts use `aldaemon.config.load_settings`. Importing it here would slow every command down.
    if name != "load_settings":
        raise AttributeError(f"module 'aldaemon.config' has no attribute {name!r}")
    from aldaemon.config.loading import load_settings

    return load_settings
