"""Networks, which turn one text's pieces into a vector for each piece, from each layer in use.

Texts go through a network one at a time. An eight-bit model scales its activations to the whole
batch, so in a batch an item's vector would depend on the other items.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from safetensors import safe_open

from aldaemon.encoders.architectures import check_supported, depth_of, layout_of
from aldaemon.encoders.graph import Graph
from aldaemon.encoders.lookup import ARCHITECTURE, EncoderFiles
from aldaemon.learning.arrays import Floats, Ints

# A model that pools its pieces itself gives a single vector instead.
Network: TypeAlias = Callable[[Ints], list[Floats]]

_WORDS = "embeddings.word_embeddings.weight"
_DISTANCES = "encoder.relative_attention_bias.weight"
# MPNet has one attention bias for each range of distances between tokens. These begin the ranges.
_DISTANCE_RANGES = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91)


def load_network(
    files: EncoderFiles,
    layers: Sequence[int],
    tuned: Mapping[str, Floats],
    *,
    eight_bit: bool,
    pooled: bool,
) -> Network:
    """Without `layers`, the model's own output is used. `tuned` weights replace the file's.

    `pooled` accepts one vector for the whole text, if the model offers that.
    """
    check_supported(files)
    if files.is_onnx:
        # Weights in a separate file come to over 2 GB, which is too much to convert in memory.
        is_whole = f"{files.names[0]}_data" not in files.names
        return _exported_network(files.weights, eight_bit=eight_bit and is_whole, pooled=pooled)
    architecture = files.settings(ARCHITECTURE)
    if layout_of(architecture):
        layers = layers or [depth_of(architecture)]
        return _BuiltNetwork(files.weights, architecture, layers, tuned, eight_bit=eight_bit)
    from aldaemon.encoders.torch_models import torch_network

    return torch_network(files, layers, tuned)


def _exported_network(weights: Path, *, eight_bit: bool, pooled: bool) -> Network:
    if eight_bit and weights.name == "model.onnx":
        from onnxruntime.quantization import quantize_dynamic

        with TemporaryDirectory() as folder:
            # The quantiser writes beside a file that it is given, which may be in a shared cache.
            model, rounded = onnx.load(weights), Path(folder, weights.name)
            quantize_dynamic(model, rounded, ["MatMul"], per_channel=True, reduce_range=True)
            session = _session(rounded)
    else:
        session = _session(weights)
    inputs = [port.name for port in session.get_inputs()]
    outputs = [port.name for port in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs and pooled else outputs[0]

    def run(ids: Ints) -> list[Floats]:
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(len(ids)),
        }
        states = session.run([output], {name: known[name][None] for name in inputs})[0][0]
        return [np.asarray(states, np.float32)]

    return run


class _BuiltNetwork:
    """A safetensors model on onnxruntime."""

    def __init__(
        self,
        path: Path,
        architecture: Mapping[str, Any],
        layers: Sequence[int],
        tuned: Mapping[str, Floats],
        *,
        eight_bit: bool,
    ) -> None:
        self._path, self._tuned = path, tuned
        self._file = _open(path)
        self._keys = _plain_names(self._file.keys())
        # The vocabulary is most of a multilingual model, so only the rows in use are ever read.
        self._words = self._file.get_slice(self._keys[_WORDS])
        layout = layout_of(architecture)
        assert layout
        positions = self._weight("embeddings.position_embeddings.weight")
        self._positions = positions[layout.first_position :]
        if (types := "embeddings.token_type_embeddings.weight") in self._keys:
            self._positions += self._weight(types)[0]
        self._distances = self._weight(_DISTANCES).T if _DISTANCES in self._keys else None
        graph = Graph(self._weight, architecture, eight_bit=eight_bit)
        # The fused operator for adding and normalising is slower than the two apart.
        self._session = _session(graph.serialised(layers), "SkipLayerNormFusion")

    def __call__(self, ids: Ints) -> list[Floats]:
        words = np.concatenate([self._words[word : word + 1] for word in ids.tolist()])
        inputs = {"embedded": (words.astype(np.float32) + self._positions[: len(ids)])[None]}
        if self._distances is not None:
            ahead = np.arange(len(ids)) - np.arange(len(ids))[:, None]
            ranges = np.digitize(np.abs(ahead), _DISTANCE_RANGES) + 16 * (ahead > 0)
            inputs["distances"] = self._distances.take(ranges, axis=1)[None]
        return [states[0] for states in self._session.run(None, inputs)]

    def _weight(self, name: str) -> Floats:
        if name in self._tuned:
            return np.asarray(self._tuned[name], np.float32)
        # Opening the file again unmaps its pages afterwards, so that they do not count as memory.
        with _open(self._path) as file:
            return np.asarray(file.get_tensor(self._keys[name]), np.float32)


def _open(path: Path) -> Any:
    return safe_open(path, "numpy")


def _plain_names(keys: Sequence[str]) -> dict[str, str]:
    """Map the names that a bare model gives its weights to the names in this file."""
    prefix = next(key for key in keys if key.endswith(_WORDS)).removesuffix(_WORDS)
    return {
        key.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): key
        for key in keys
    }


def _session(model: Path | bytes, *disabled: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # threads take whole items, so results do not vary
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], disabled_optimizers=list(disabled)
    )
