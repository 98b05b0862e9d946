"""BERT's forward pass in NumPy, for sentence models that are published without an ONNX export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.special import ndtr, softmax

from aldaemon.learning.arrays import Floats, Ints

_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Bert:
    def __init__(self, weights: Path, architecture: Mapping[str, Any]) -> None:
        for key, value in _SUPPORTED.items():
            if architecture.get(key, value) != value:
                raise ValueError(
                    f'without an ONNX export its {key} must be "{value}", got "{architecture[key]}"'
                )
        self._weights = {
            name.removeprefix("bert."): tensor.astype(np.float32, copy=False)
            for name, tensor in load_file(weights).items()
        }
        self._layers = int(architecture["num_hidden_layers"])
        self._heads = int(architecture["num_attention_heads"])
        self._epsilon = float(architecture.get("layer_norm_eps", 1e-12))

    def __call__(self, ids: Ints) -> Floats:
        """Return the last layer's vector for each token of one text."""
        states = self._normalise(
            "embeddings",
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._weights["embeddings.position_embeddings.weight"][: len(ids)]
            + self._weights["embeddings.token_type_embeddings.weight"][0],
        )
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attend(f"{layer}.attention.self", states)
            states = self._add(f"{layer}.attention.output", attended, states)
            wide = self._linear(f"{layer}.intermediate.dense", states)
            states = self._add(f"{layer}.output", wide * ndtr(wide), states)
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", states)
            .reshape(len(states), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(1, 2) * key.shape[2] ** -0.5, axis=2)
        mixed: Floats = attention @ value
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _add(self, name: str, inputs: Floats, residual: Floats) -> Floats:
        return self._normalise(name, self._linear(f"{name}.dense", inputs) + residual)

    def _linear(self, name: str, inputs: Floats) -> Floats:
        outputs: Floats = inputs @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return outputs

    def _normalise(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=1, keepdims=True)
        scaled: Floats = centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + self._epsilon)
        scaled *= self._weights[f"{name}.LayerNorm.weight"]
        scaled += self._weights[f"{name}.LayerNorm.bias"]
        return scaled
