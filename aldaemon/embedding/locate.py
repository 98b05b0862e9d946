"""Finding a sentence model: in a folder, in the hub's local cache, or on the hub."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aldaemon.config.features import Features
from aldaemon.errors import AldaemonError, shown

TOKENIZER = "tokenizer.json"
# Best first. Eight-bit weights run two to three times as fast.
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
_SETTINGS = (ARCHITECTURE, POOLING, PROMPTS, LENGTHS)

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_SECONDS = 10
_NEEDS = f"{TOKENIZER} and one of {', '.join(WEIGHTS)}"
_WAYS_ON = (
    'Under [features], set encoder to a folder that holds a sentence model, or set kind = "words" '
    "to do without one (it takes more labels)."
)


@dataclass(frozen=True)
class EncoderFiles:
    folder: Path
    weights: Path

    @property
    def tokenizer(self) -> Path:
        return self.folder / TOKENIZER

    @cached_property
    def digest(self) -> str:
        """Changes with any file that bears on the vectors, and not with where they lie."""
        whole = hashlib.sha256()
        for path in (self.weights, self.tokenizer, *(self.folder / name for name in _SETTINGS)):
            if path.is_file():
                with path.open("rb") as file:
                    whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:32]

    def settings(self, name: str) -> dict[str, Any]:
        """One of the model's JSON files, or nothing if it has none."""
        path = self.folder / name
        try:
            return dict(json.loads(path.read_bytes())) if path.is_file() else {}
        except (ValueError, TypeError) as error:
            raise AldaemonError(f"{path}: should hold a JSON object: {error}") from error


def locate(features: Features, root: Path) -> EncoderFiles:
    """Find `features.encoder`. The network is used only if the model is not on this machine."""
    name = features.encoder
    folder = root / Path(name).expanduser()
    if folder.is_dir():
        if files := _in_folder(folder):
            return files
        raise AldaemonError(f"features.encoder: the folder {folder} should hold {_NEEDS}")
    if not _HUB_NAME.fullmatch(name):
        raise AldaemonError(
            f'features.encoder: should be a folder or a hub name such as "{Features().encoder}", '
            f"got {shown(name)}, and there is no folder {folder}"
        )
    try:
        return _cached(name) or _download(name)
    except AldaemonError:
        raise
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise AldaemonError(
            f"The sentence model {shown(name)} is not on this machine and could not be downloaded "
            f"({cause}). Check the name and the network, and run again. Or: {_WAYS_ON}"
        ) from error


def needs_download(features: Features, root: Path) -> bool:
    name = features.encoder
    is_folder = (root / Path(name).expanduser()).is_dir()
    return not is_folder and bool(_HUB_NAME.fullmatch(name)) and _cached(name) is None


def _in_folder(folder: Path) -> EncoderFiles | None:
    weights = _best_weights([name for name in (TOKENIZER, *WEIGHTS) if (folder / name).is_file()])
    return EncoderFiles(folder, folder / weights) if weights else None


def _best_weights(names: Collection[str]) -> str | None:
    return next((name for name in WEIGHTS if name in names), None) if TOKENIZER in names else None


def _cached(name: str) -> EncoderFiles | None:
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER)
    return _in_folder(Path(tokenizer).parent) if isinstance(tokenizer, str) else None


def _download(name: str) -> EncoderFiles:
    from huggingface_hub import hf_hub_download, model_info

    listed = {file.rfilename for file in model_info(name, timeout=_HUB_SECONDS).siblings or ()}
    weights = _best_weights(listed)
    if weights is None:
        raise AldaemonError(f"features.encoder: {shown(name)} should hold {_NEEDS}. {_WAYS_ON}")
    # The tokenizer comes last, so that a download that was cut short never passes for a whole one.
    for file in (*_SETTINGS, f"{weights}_data", weights):
        if file in listed:
            hf_hub_download(name, file)
    folder = Path(hf_hub_download(name, TOKENIZER)).parent
    return EncoderFiles(folder, folder / weights)
