"""Building the ONNX graph of a BERT-like model from its safetensors weights.

The libraries that export ONNX all need PyTorch, which the default installation leaves out.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from aldaemon.encoders.architectures import layout_of
from aldaemon.learning.arrays import Floats

_RUNTIME = "com.microsoft"  # onnxruntime's fused operators
# Processors without VNNI add pairs of products in 16 bits, which larger weights could overflow.
_LARGEST_WEIGHT = 63


class Graph:
    """The layers of a model. Its input is the sum of one text's word and position embeddings."""

    def __init__(
        self, weight: Callable[[str], Floats], architecture: Mapping[str, Any], *, eight_bit: bool
    ) -> None:
        layout = layout_of(architecture)
        assert layout
        self._weight, self._layout, self._eight_bit = weight, layout, eight_bit
        self._heads = int(architecture.get("num_attention_heads") or architecture["n_heads"])
        self._epsilon = float(architecture.get("layer_norm_eps", 1e-12))
        self._inputs = ["embedded"] + ["distances"] * (architecture.get("model_type") == "mpnet")
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialised(self, layers: Sequence[int]) -> bytes:
        """The outputs are the states after these layers, counted from 1. No later layer is run."""
        states = [self._normalise("embedded", "embeddings.LayerNorm")]
        for number in range(max(layers)):
            states.append(self._layer(self._layout.layer.format(number), states[-1]))
        wanted = [self._node("Identity", states[number]) for number in layers]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (self._inputs, wanted)
        )
        graph = helper.make_graph(self._nodes, "encoder", inputs, outputs, self._constants)
        self._constants.clear()
        operators = [helper.make_opsetid("", 21), helper.make_opsetid(_RUNTIME, 1)]
        model = helper.make_model(graph, opset_imports=operators, ir_version=10)
        return bytes(model.SerializeToString())

    def _layer(self, name: str, states: str) -> str:
        layout = self._layout
        parts = [f"{name}split-{part}" for part in "qkv"]
        joined = self._linear(states, *(name + part for part in layout.attention))
        self._nodes.append(helper.make_node("Split", [joined], parts, axis=2, num_outputs=3))
        distances = ["", "", "distances"] if "distances" in self._inputs else []
        attended = self._node(
            "MultiHeadAttention", *parts, *distances, num_heads=self._heads, domain=_RUNTIME
        )
        mixed = self._linear(attended, name + layout.mixing)
        states = self._add(mixed, states, name + layout.mixing_norm)
        wide = self._node("Gelu", self._linear(states, name + layout.widening), domain=_RUNTIME)
        narrow = self._linear(wide, name + layout.narrowing)
        return self._add(narrow, states, name + layout.narrowing_norm)

    def _linear(self, inputs: str, *names: str) -> str:
        weights = np.concatenate([self._weight(f"{name}.weight") for name in names])
        bias = self._constant(np.concatenate([self._weight(f"{name}.bias") for name in names]))
        if not self._eight_bit:
            return self._node("Add", self._node("MatMul", inputs, self._constant(weights.T)), bias)
        steps = np.maximum(np.abs(weights).max(axis=1), np.float32(1e-12)) / _LARGEST_WEIGHT
        rounded = self._constant(np.rint(weights / steps[:, None]).astype(np.int8).T)
        # A few tokens have huge activations, so each token is scaled before they are all rounded.
        largest = self._node("ReduceMax", self._node("Abs", inputs), self._constant(np.array([-1])))
        scaled = self._node("Div", inputs, largest)
        product = self._node(
            "DynamicQuantizeMatMul", scaled, rounded, self._constant(steps), domain=_RUNTIME
        )
        return self._node("Add", self._node("Mul", product, largest), bias)

    def _add(self, inputs: str, residual: str, norm: str) -> str:
        return self._normalise(self._node("Add", inputs, residual), norm)

    def _normalise(self, inputs: str, name: str) -> str:
        weights = [self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias")]
        return self._node("LayerNormalization", inputs, *weights, epsilon=self._epsilon)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value-{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant-{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name
