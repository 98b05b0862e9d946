"""The architectures that run on onnxruntime, and the names that each gives to its weights."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

from aldaemon.encoders.lookup import ARCHITECTURE, EncoderFiles
from aldaemon.errors import AldaemonError, short_repr

INSTALL_TORCH = "install aldaemon with its torch extra"


class Layout(NamedTuple):
    """What an architecture calls the parts of a layer."""

    layer: str = "encoder.layer.{}."
    attention: tuple[str, ...] = (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
    )
    mixing: str = "attention.output.dense"
    mixing_norm: str = "attention.output.LayerNorm"
    widening: str = "intermediate.dense"
    narrowing: str = "output.dense"
    narrowing_norm: str = "output.LayerNorm"
    first_position: int = 0


LAYOUTS = {
    "bert": Layout(),
    "roberta": Layout(first_position=2),
    "xlm-roberta": Layout(first_position=2),
    "camembert": Layout(first_position=2),
    "mpnet": Layout(
        attention=tuple(f"attention.attn.{part}" for part in "qkv"),
        mixing="attention.attn.o",
        mixing_norm="attention.LayerNorm",
        first_position=2,
    ),
    "distilbert": Layout(
        "transformer.layer.{}.",
        tuple(f"attention.{part}_lin" for part in "qkv"),
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ),
}


def layout_of(architecture: Mapping[str, Any]) -> Layout | None:
    """Return the layout of the model with this config.json, or None if no graph fits it."""
    activation = architecture.get("hidden_act", architecture.get("activation", "gelu"))
    positions = architecture.get("position_embedding_type", "absolute")
    if activation != "gelu" or positions != "absolute" or architecture.get("is_decoder"):
        return None
    return LAYOUTS.get(architecture.get("model_type", "bert"))


def depth_of(architecture: Mapping[str, Any]) -> int:
    names = ("num_hidden_layers", "n_layers", "n_layer", "num_layers")
    return next((int(architecture[name]) for name in names if name in architecture), 1)


def has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def check_supported(files: EncoderFiles) -> None:
    architecture = files.settings(ARCHITECTURE)
    if not (files.is_onnx or architecture):
        raise AldaemonError(f"features.encoder: {files.folder} should hold {ARCHITECTURE}")
    if not (files.is_onnx or layout_of(architecture) or has_torch()):
        raise AldaemonError(
            f"features.encoder: the model in {files.folder} has no ONNX export, and its "
            f"architecture, {short_repr(architecture.get('model_type'))}, needs PyTorch. Either "
            f"{INSTALL_TORCH}, or choose a standard model of one of these kinds: "
            f"{', '.join(LAYOUTS)}."
        )
