"""Models that run on PyTorch: other architectures, and any model while it is being tuned."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from aldaemon.encoders.lookup import EncoderFiles
from aldaemon.learning.arrays import Floats, Ints


def load_model(files: EncoderFiles) -> Any:
    """Load a model without dropout. Neither pickles nor the model's own code are ever run."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(
        files.folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
    )
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    return model.eval().requires_grad_(False)


def torch_network(
    files: EncoderFiles, layers: Sequence[int], tuned: Mapping[str, Floats]
) -> Callable[[Ints], list[Floats]]:
    torch.set_num_threads(1)  # threads take whole items, so results do not vary
    model = load_model(files)
    model.load_state_dict({name: torch.tensor(one) for name, one in tuned.items()}, strict=False)

    def run(ids: Ints) -> list[Floats]:
        with torch.inference_mode():
            output = model(input_ids=torch.tensor(ids)[None], output_hidden_states=bool(layers))
        states = [output.hidden_states[layer] for layer in layers] or [output.last_hidden_state]
        return [np.asarray(one[0]) for one in states]

    return run
