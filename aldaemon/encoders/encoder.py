"""Running a sentence model on items, with onnxruntime or, failing an ONNX export, NumPy."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime
import tokenizers

from aldaemon.config.sections import Features
from aldaemon.encoders.bert import Bert
from aldaemon.encoders.lookup import ARCHITECTURE, LENGTHS, POOLING, PROMPTS, EncoderFiles
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import in_parallel
from aldaemon.records import Item

# Maps one text's token ids to a vector for each token, or to one vector if the model pools them.
Network: TypeAlias = Callable[[Ints], Floats]

_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
}
_CHARACTERS_PER_TOKEN = 32  # a generous limit, which saves tokenising all of a very long text


class Encoder:
    """Gives each item a vector of unit length.

    Items go through the model one at a time. An eight-bit model scales its activations to the whole
    batch, so in a batch an item's vector would depend on the other items.
    """

    def __init__(self, files: EncoderFiles, features: Features) -> None:
        self._prefix = _own_prompt(files) if features.prefix is None else features.prefix
        self._pool = _pooling(files)
        self._length = min(features.max_tokens, _max_tokens(files))
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(files.tokenizer)).compile()
            if files.weights.suffix == ".onnx":
                self._network = _onnx_network(files.weights)
            else:
                self._network = Bert(files.weights, files.settings(ARCHITECTURE))
            self.dimensions = len(self._vector(Item("", "a")))
        except Exception as error:  # these libraries' errors have no common base class
            raise AldaemonError(
                f"The sentence model in {files.folder} cannot be run: {error}"
            ) from error

    def __call__(self, items: Sequence[Item]) -> Floats:
        vectors = np.array(in_parallel(self._vector, items), np.float32)
        return vectors.reshape(len(items), self.dimensions)

    def _vector(self, item: Item) -> Floats:
        start = " ".join(item.display_text.split(maxsplit=self._length)[: self._length])
        start = start[: self._length * _CHARACTERS_PER_TOKEN].encode(errors="replace").decode()
        encoding = self._tokenizer.encode(
            self._prefix + start, padding=None, truncation=tokenizers.Truncation(self._length)
        )
        states = self._network(np.array(encoding.ids or [0], np.int64))
        vector = states if states.ndim == 1 else self._pool(states)
        return vector / max(float(np.linalg.norm(vector)), 1e-30)


def _onnx_network(weights: Path) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # threads take whole items, so results do not vary
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    inputs = [port.name for port in session.get_inputs()]
    outputs = [port.name for port in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def run(ids: Ints) -> Floats:
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(ids)),
        }
        states = session.run([output], {name: known[name][None] for name in inputs})[0][0]
        return np.asarray(states, np.float32)

    return run


def _pooling(files: EncoderFiles) -> Callable[[Floats], Floats]:
    settings = files.settings(POOLING)
    chosen = [
        settings.get("pooling_mode"),
        *(key.split("_")[2] for key in settings if "_mode_" in key and settings[key]),
    ]
    for mode, pool in _POOLINGS.items():
        if mode in chosen:
            return pool
    return lambda states: states.mean(axis=0)


def _own_prompt(files: EncoderFiles) -> str:
    settings = files.settings(PROMPTS)
    prompts = settings.get("prompts") or {}
    names = ("classification", "Classification", settings.get("default_prompt_name"))
    return next((str(prompts[name]) for name in names if prompts.get(name)), "")


def _max_tokens(files: EncoderFiles) -> int:
    # RoBERTa and similar models reserve two positions.
    positions = files.settings(ARCHITECTURE).get("max_position_embeddings", 514) - 2
    return int(files.settings(LENGTHS).get("max_seq_length") or positions)
