"""Finding an encoder's files: in a folder, in the hub's local cache, or on the hub."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from aldaemon.encoders.catalogue import MINI_LM, Choice
from aldaemon.errors import AldaemonError, short_repr
from aldaemon.system.disk import write_file

TOKENIZER = "tokenizer.json"
SAFETENSORS = "model.safetensors"
# In order of preference. The first three are in eight bits already.
WEIGHTS = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model_quint8_avx2.onnx",
    "onnx/model.onnx",
    "model.onnx",
    SAFETENSORS,
)
ARCHITECTURE = "config.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
LENGTHS = "sentence_bert_config.json"
SETTINGS = (ARCHITECTURE, POOLING, PROMPTS, LENGTHS)
NEEDS = f"{TOKENIZER} and one of {', '.join(WEIGHTS)}"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_SECONDS = 10
_ALTERNATIVES = (
    "Under [features], you can set encoder to a folder that holds a model, or set "
    'kind = "words" to work without one, which needs more labels.'
)


@dataclass(frozen=True)
class EncoderFiles:
    folder: Path
    names: tuple[str, ...]  # from `_choose`; other files in the folder are ignored
    revision: str | None = None  # the hub's commit

    @property
    def weights(self) -> Path:
        return self.folder / self.names[0]

    @property
    def is_onnx(self) -> bool:
        return self.weights.suffix == ".onnx"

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


def _choose(choice: Choice, offered: Collection[str]) -> tuple[str, ...]:
    """Return the best weights and the files that go with them, or nothing if there is no model."""
    # Tokens are best described by inner layers, which an ONNX export does not give.
    preferred = (SAFETENSORS, *WEIGHTS) if choice.for_tokens else WEIGHTS
    weights = next((name for name in preferred if name in offered), None)
    if weights is None or TOKENIZER not in offered:
        return ()
    wanted = (weights, f"{weights}_data", TOKENIZER, *SETTINGS)
    return tuple(name for name in wanted if name in offered)


def _held_in(folder: Path) -> set[str]:
    names = (TOKENIZER, *SETTINGS, *WEIGHTS, *(f"{weights}_data" for weights in WEIGHTS))
    return {name for name in names if (folder / name).is_file()}


def locate(choice: Choice, root: Path, digest: str | None = None) -> EncoderFiles:
    """Find an encoder, downloading only the files that are not on this machine.

    `digest` chooses among the cached versions, for a model that was saved without a revision.
    """
    name = choice.name
    folder = root / Path(name).expanduser()
    if folder.is_dir():
        if names := _choose(choice, _held_in(folder)):
            return EncoderFiles(folder, names)
        raise AldaemonError(f"features.encoder: the folder {folder} should hold {NEEDS}")
    if not _HUB_NAME.fullmatch(name):
        raise AldaemonError(
            f'features.encoder: should be a folder or a hub name such as "{MINI_LM}", '
            f"got {short_repr(name)}, and there is no folder {folder}"
        )
    if digest and not choice.files:
        for files in cached_versions(choice, root):
            if files.digest == digest:
                return files
    try:
        return _from_hub(choice)
    except AldaemonError:
        raise
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        if cached := _cached(choice):
            return cached
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        which = short_repr(name) + (f" at revision {choice.revision}" if choice.revision else "")
        raise AldaemonError(
            f"The encoder {which} is not on this machine and could not be downloaded "
            f"({cause}). Check the name, the network and that $HF_HOME is writable, and try "
            f"again. {_ALTERNATIVES}"
        ) from error


def needs_download(choice: Choice, root: Path) -> bool:
    return is_on_hub(choice, root) and _cached(choice) is None


def cached_versions(choice: Choice, root: Path) -> Iterator[EncoderFiles]:
    """Yield every version that the cached files can form, since fewer may have been used before."""
    if not is_on_hub(choice, root):
        return
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, f"models--{choice.name.replace('/', '--')}")
    snapshots = {folder: _held_in(folder) for folder in sorted(repository.glob("snapshots/*"))}
    for count in range(len(SETTINGS) + 1):
        for folder, held in snapshots.items():
            for absent in combinations([name for name in SETTINGS if name in held], count):
                for weights in (name for name in WEIGHTS if name in held):
                    if names := _choose(choice, held.difference(absent, WEIGHTS) | {weights}):
                        yield EncoderFiles(folder, names, folder.name)


def is_on_hub(choice: Choice, root: Path) -> bool:
    name = choice.name
    return not (root / Path(name).expanduser()).is_dir() and bool(_HUB_NAME.fullmatch(name))


def _snapshot(choice: Choice) -> Path | None:
    """Return the cache's folder for the revision, which may hold only some of the files."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(choice.name, TOKENIZER, revision=choice.revision)
    return Path(tokenizer).parent if isinstance(tokenizer, str) else None


def _cached(choice: Choice) -> EncoderFiles | None:
    if folder := _snapshot(choice):
        held = _held_in(folder)
        if (names := _choose(choice, choice.files or held)) and held.issuperset(names):
            return EncoderFiles(folder, names, folder.name)
    return None


def _from_hub(choice: Choice) -> EncoderFiles:
    from huggingface_hub import hf_hub_download

    name, folder = choice.name, _snapshot(choice)
    revision = folder.name if folder else choice.revision
    if choice.files and (cached := _cached(choice)):
        return cached
    listed = _listed(name, revision)  # without a network, this fails sooner than a download
    names = _choose(choice, choice.files or listed)
    if not names:
        what = "features.files:" if choice.files else f"features.encoder: {short_repr(name)}"
        raise AldaemonError(f"{what} should hold {NEEDS}. {_ALTERNATIVES}")
    folder = folder or Path(hf_hub_download(name, TOKENIZER, revision=choice.revision)).parent
    # The weights come last, so that an interrupted download is never mistaken for a whole one.
    for file in reversed(names):
        if not (folder / file).is_file():
            hf_hub_download(name, file, revision=folder.name)
    return EncoderFiles(folder, names, folder.name)


def _listed(name: str, revision: str | None) -> list[str]:
    """List the model's files on the hub. A commit's files never change, so the list is cached."""
    from huggingface_hub import constants, model_info

    lists = Path(constants.HF_ASSETS_CACHE, "aldaemon", name.replace("/", "--"))
    with suppress(OSError):
        return (lists / f"{revision}.txt").read_text(encoding="utf-8").splitlines()
    info = model_info(name, revision=revision, timeout=_HUB_SECONDS)
    listed = [file.rfilename for file in info.siblings or ()]
    with suppress(OSError):
        lists.mkdir(parents=True, exist_ok=True)
        write_file(lists / f"{info.sha}.txt", "\n".join(listed).encode())
    return listed
