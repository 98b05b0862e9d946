"""The files that make up a sentence model."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aldaemon.errors import AldaemonError

TOKENIZER = "tokenizer.json"
# In order of preference. Eight-bit weights run two to three times as fast.
WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
    "model.safetensors",
)
ARCHITECTURE = "config.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
LENGTHS = "sentence_bert_config.json"
SETTINGS = (ARCHITECTURE, POOLING, PROMPTS, LENGTHS)
NEEDS = f"{TOKENIZER} and one of {', '.join(WEIGHTS)}"


@dataclass(frozen=True)
class EncoderFiles:
    folder: Path
    names: tuple[str, ...]  # from `choose`; other files in the folder are ignored
    revision: str | None = None  # the hub's commit

    @property
    def weights(self) -> Path:
        return self.folder / self.names[0]

    @property
    def tokenizer(self) -> Path:
        return self.folder / TOKENIZER

    @cached_property
    def digest(self) -> str:
        """A hash of the contents of the files that affect the vectors."""
        whole = hashlib.sha256()
        for name in self.names:
            if not name.endswith("_data"):
                with (self.folder / name).open("rb") as file:
                    whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:32]

    def settings(self, name: str) -> dict[str, Any]:
        """Read one of the model's JSON files. A missing file has no settings."""
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if name in self.names else {}
        except (ValueError, TypeError) as error:
            raise AldaemonError(f"{path}: should hold a JSON object: {error}") from error


def choose(offered: Collection[str]) -> tuple[str, ...]:
    """Return the best weights and the files that go with them, or nothing if there is no model."""
    weights = next((name for name in WEIGHTS if name in offered), None)
    if weights is None or TOKENIZER not in offered:
        return ()
    wanted = (weights, f"{weights}_data", TOKENIZER, *SETTINGS)
    return tuple(name for name in wanted if name in offered)


def held_in(folder: Path) -> set[str]:
    names = (TOKENIZER, *SETTINGS, *WEIGHTS, *(f"{weights}_data" for weights in WEIGHTS))
    return {name for name in names if (folder / name).is_file()}
