"""Encoders turn items into vectors. This package chooses, finds, runs and tunes their models."""

from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.encoders.architectures import INSTALL_TORCH, has_torch
from aldaemon.encoders.catalogue import Choice, choices
from aldaemon.encoders.lookup import EncoderFiles, locate
from aldaemon.errors import AldaemonError, ConfigError
from aldaemon.learning.arrays import Floats, Part
from aldaemon.learning.tasks import task_for
from aldaemon.records import Item

if TYPE_CHECKING:
    from aldaemon.encoders.encoder import Encoder


class Encoders:
    """A recipe's encoders side by side. They are found and loaded when they are first needed."""

    def __init__(self, recipe: Recipe, root: Path, digest: str | None = None) -> None:
        """With a `digest`, only those very models are used. Others would give wrong results."""
        self.features, self._root, self._task = recipe.features, root, task_for(recipe)
        self.choices = choices(recipe.features, recipe.task)
        self._digests = digest.split("+") if digest else [None] * len(self.choices)

    def __call__(self, items: Sequence[Item]) -> Floats:
        vectors = [encoder(items) for encoder in self._encoders]
        return vectors[0] if len(vectors) == 1 else np.hstack(vectors)

    def each(self, items: Sequence[Item]) -> list[Floats]:
        """Return each item's own rows."""
        return np.split(self(items), np.cumsum([self._task.size(item) for item in items])[:-1])

    def unload(self) -> None:
        """Free the models' memory until they are next needed."""
        vars(self).pop("_encoders", None)

    def key(self, digest: str) -> str:
        """Return a name for everything that affects the vectors, given the models' digest."""
        reading = [(choice.prefix, choice.for_tokens) for choice in self.choices]
        settings = (digest, reading, self.features.max_tokens, self.features.version)
        return blake2b(repr(settings).encode(), digest_size=8).hexdigest()

    def tunable(self) -> int | None:
        """Return the number of the encoder to fine-tune: the last one that is not ONNX."""
        return max((at for at, files in enumerate(self.files) if not files.is_onnx), default=None)

    def are_fine_tuned(self, *, has_local_workers: bool = True) -> bool:
        """Settle `features.fine_tune`, or explain why it cannot be true."""
        wanted = self.features.fine_tune
        if wanted is None:
            return self.features.is_projected and has_torch() and self.tunable() is not None
        if wanted and has_local_workers and not has_torch():
            raise ConfigError(f"features.fine_tune needs PyTorch; {INSTALL_TORCH}")
        if wanted and self.tunable() is None:
            raise ConfigError(
                "features.fine_tune needs an encoder with safetensors weights, but ONNX is in use. "
                "If the model has both, choose model.safetensors with features.files."
            )
        return wanted

    @property
    def parts(self) -> list[Part]:
        return [part for encoder in self._encoders for part in encoder.parts]

    @cached_property
    def files(self) -> list[EncoderFiles]:
        pairs = zip(self.choices, self._digests, strict=True)
        return [locate_exactly(choice, self._root, digest) for choice, digest in pairs]

    @cached_property
    def _encoders(self) -> list["Encoder"]:
        from aldaemon.encoders.encoder import Encoder  # the daemon must not import onnxruntime

        pairs = zip(self.files, self.choices, strict=True)
        return [Encoder(files, choice, self.features) for files, choice in pairs]


def content_key(item: Item) -> bytes:
    return blake2b(repr((item.text, item.tokens)).encode(errors="replace"), digest_size=16).digest()


def digest_of(files: Sequence[EncoderFiles]) -> str:
    return "+".join(one.digest for one in files)


def locate_exactly(choice: Choice, root: Path, digest: str | None) -> EncoderFiles:
    files = locate(choice, root, digest)
    if digest and files.digest != digest:
        raise AldaemonError(
            f"the encoder in {files.folder} is not the one that the project was set up with"
        )
    return files
