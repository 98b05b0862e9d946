"""Running one model on items, and pooling its states into a vector for each text or token."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from aldaemon.config.sections import Features
from aldaemon.encoders.architectures import depth_of
from aldaemon.encoders.catalogue import Choice
from aldaemon.encoders.lookup import ARCHITECTURE, POOLING, EncoderFiles
from aldaemon.encoders.networks import load_network
from aldaemon.encoders.reading import Reader, Window
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import Floats, Part
from aldaemon.learning.compiled import in_parallel
from aldaemon.records import Item

_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "cls": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max": lambda states: states.max(axis=0),
}
# The last layer of a sentence model keeps the topic, and an inner one keeps more of the wording.
_INNER_WEIGHT = 0.6


class Encoder:
    """Gives each text a vector of unit length from each layer in use, or each token one vector."""

    def __init__(
        self,
        files: EncoderFiles,
        choice: Choice,
        features: Features,
        tuned: Mapping[str, Floats] | None = None,
    ) -> None:
        """With `tuned` weights, a vector is the mean over its pieces, as it was in training."""
        self._by_unit = choice.for_tokens or tuned is not None
        self._pool = _pooling(files)
        try:
            self._reader = Reader(
                files, choice.prefix, features.max_tokens, for_tokens=choice.for_tokens
            )
            layers = _layers(files, choice, features) if tuned is None else []
            self._network = load_network(
                files, layers, tuned or {}, eight_bit=features.version > 1, pooled=not self._by_unit
            )
            states = self._network(self._reader.windows(Item("", "a"))[0].ids)
        except Exception as error:  # these libraries' errors have no common base class
            raise AldaemonError(f"The encoder in {files.folder} cannot be run: {error}") from error
        if self._by_unit and states[0].ndim == 1:
            raise AldaemonError(f"The encoder in {files.folder} gives no vectors for tokens")
        weights = [1.0] if self._by_unit else [1.0, _INNER_WEIGHT][: len(states)]
        self.parts = [Part(states[0].shape[-1], weight) for weight in weights]

    def __call__(self, items: Sequence[Item]) -> Floats:
        windows = [window for item in items for window in self._reader.windows(item)]
        nothing = np.empty((0, sum(part.width for part in self.parts)), np.float32)
        return np.concatenate([nothing, *in_parallel(self._vectors, windows)])

    def _vectors(self, window: Window) -> Floats:
        layers = self._network(window.ids)
        if self._by_unit:
            return np.asarray(window.shares() @ np.mean(layers, axis=0), np.float32)
        pooled = [states if states.ndim == 1 else self._pool(states) for states in layers]
        scaled = [one / max(float(np.linalg.norm(one)), 1e-30) for one in pooled]
        return np.concatenate(scaled)[None]


def _layers(files: EncoderFiles, choice: Choice, features: Features) -> list[int]:
    """Return the layers to use, counted from 1. An empty list stands for the model's own output."""
    if features.version == 1 or files.is_onnx:
        return []
    depth = depth_of(files.settings(ARCHITECTURE))
    inner = max(2 * depth // 3, 1)
    # The top third specialises in guessing masked words, so for tokens it is not even run.
    return list(range(max(depth // 2, 1), inner + 1)) if choice.for_tokens else [depth, inner]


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
