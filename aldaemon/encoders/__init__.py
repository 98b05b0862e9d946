"""Encoders turn items into vectors. This package finds a sentence model, runs it and caches it."""

from pathlib import Path

from aldaemon.config.sections import Features
from aldaemon.encoders.lookup import locate
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import Embed


def load_encoder(features: Features, root: Path, digest: str | None) -> Embed | None:
    """Load the sentence model with this digest. Any other would silently give wrong results."""
    if digest is None:
        return None
    from aldaemon.encoders.encoder import Encoder  # the daemon must not import onnxruntime

    files = locate(features, root, digest)
    if files.digest != digest:
        raise AldaemonError(
            f"the sentence model in {files.folder} is not the one that the project was set up with"
        )
    return Encoder(files, features)
