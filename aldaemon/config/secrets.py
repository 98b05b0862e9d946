"""Secrets come from a file, the environment or a systemd credential, never from the settings."""

import os
from pathlib import Path

from aldaemon.errors import ConfigError


def find_secret(*, variable: str, credential: str, file: Path | None = None) -> str | None:
    if file is None:
        if value := os.environ.get(variable, "").strip():
            return value
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder or not Path(folder, credential).exists():
            return None
        file = Path(folder, credential)
    try:
        return file.read_text(encoding="utf-8-sig").strip() or None
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "not UTF-8 text"
        raise ConfigError(f"cannot read the secret in {file}: {cause}") from None
