"""Training an encoder's top layers and a linear head on labelled items, with PyTorch."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from aldaemon.encoders.lookup import EncoderFiles
from aldaemon.encoders.reading import Window
from aldaemon.encoders.torch_models import load_model
from aldaemon.learning.arrays import Flags, Floats, offsets_of
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models.maxent import fit_maxent

# Only the top layers are trained, up to this many weights, which limits memory and the saved model.
_MOST_WEIGHTS = 22_000_000
_LEARNING_RATE, _HEAD_LEARNING_RATE = 1e-4, 1e-2
_WARM_UP_SHARE = 0.1
_WINDOWS_PER_STEP = 16
_PIECES_AT_ONCE = 400  # limits the memory of a backward pass
_MOST_PADDING = 1.25
_HEAD_VARIANCE = 10.0
_WINDOWS_FOR_THE_HEAD = 2000


class Trainer:
    def __init__(
        self, files: EncoderFiles, *, exclusive: bool, seed: int, on_step: Callable[[], None]
    ) -> None:
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._model = load_model(files).to(self._device)
        self._trained = _top_layers(self._model)
        self._exclusive, self._on_step = exclusive, on_step
        self._generator = np.random.default_rng(seed)

    def start_head(self, windows: Sequence[Window], members: Flags) -> None:
        """Fit the head on the frozen encoder, since a random head would spoil what that knows."""
        windows = windows[:_WINDOWS_FOR_THE_HEAD]
        vectors = self._frozen_vectors(windows)
        centre = vectors.mean(axis=0)
        scale = max(float(np.linalg.norm(vectors - centre, axis=1).mean()), 1e-6)
        matrix = Matrix.of((vectors - centre) / scale)
        fitted = fit_maxent(
            matrix, members[: len(matrix)], exclusive=self._exclusive, variance=_HEAD_VARIANCE
        )
        # A model of two classes has one row of weights, so its rows are read off its own scores.
        weights = np.vstack([-fitted.dense, fitted.dense]) / 2 if fitted.mirrored else fitted.dense
        at_centre = fitted.scores(Matrix.of(np.zeros((1, len(centre))))).values[0].astype(float)
        odds = at_centre if self._exclusive else at_centre / np.maximum(1 - at_centre, 1e-9)
        self._centre, self._scale = self._tensor(centre), scale
        self._head = [self._tensor(one).requires_grad_() for one in (weights, np.log(odds + 1e-9))]

    def train(
        self, windows: Sequence[Window], members: Flags, epochs: int, rate: float = 1
    ) -> None:
        """`members` has a row for each unit of each window. `rate` scales the learning rates."""
        groups = [
            {"params": list(self._trained.values()), "lr": rate * _LEARNING_RATE},
            {"params": self._head, "lr": rate * _HEAD_LEARNING_RATE, "weight_decay": 0},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        count = -(-len(windows) // _WINDOWS_PER_STEP)
        steps = [
            step
            for _ in range(epochs)
            for step in np.array_split(self._generator.permutation(len(windows)), count)
        ]
        warm = max(_WARM_UP_SHARE * len(steps), 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda done: min((done + 1) / warm, 1 - done / len(steps))
        )
        truths = np.split(members, _unit_offsets(windows)[1:-1])
        loss = functional.cross_entropy
        if not self._exclusive:
            loss = functional.binary_cross_entropy_with_logits
        for step in steps:
            units = sum(len(truths[number]) for number in step)
            for group in _groups(windows, step.tolist()):
                logits = self._logits(self._vectors([windows[number] for number in group]))
                truth = self._tensor(np.concatenate([truths[number] for number in group]))
                (loss(logits, truth, reduction="sum") / units).backward()
            torch.nn.utils.clip_grad_norm_(self._trained.values(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            self._on_step()

    def logits(self, windows: Sequence[Window]) -> Floats:
        weights, bias = self.head()
        return np.asarray(self._frozen_vectors(windows) @ weights.T + bias, np.float32)

    def head(self) -> tuple[Floats, Floats]:
        """Return weights and a bias for each class, which apply to the encoder's own vectors."""
        weights, bias = (one.detach() for one in self._head)
        weights = weights / self._scale
        return weights.cpu().numpy(), (bias - weights @ self._centre).cpu().numpy()

    def weights(self) -> dict[str, Floats]:
        return {name: one.detach().half().cpu().numpy() for name, one in self._trained.items()}

    def _frozen_vectors(self, windows: Sequence[Window]) -> Floats:
        found: dict[int, Floats] = {}
        for group in _groups(windows, range(len(windows))):
            chosen = [windows[number] for number in group]
            with torch.no_grad():
                vectors = self._vectors(chosen).cpu().numpy()
            found.update(zip(group, np.split(vectors, _unit_offsets(chosen)[1:-1]), strict=True))
            self._on_step()
        return np.concatenate([found[number] for number in range(len(windows))])

    def _vectors(self, windows: Sequence[Window]) -> Any:
        pieces = [torch.tensor(window.ids, device=self._device) for window in windows]
        padding = getattr(self._model.config, "pad_token_id", None) or 0
        states = self._model(
            input_ids=pad_sequence(pieces, batch_first=True, padding_value=padding),
            attention_mask=pad_sequence(list(map(torch.ones_like, pieces)), batch_first=True),
        ).last_hidden_state
        pairs = zip(windows, states, strict=True)
        return torch.cat([self._tensor(one.shares()) @ own[: len(one.ids)] for one, own in pairs])

    def _logits(self, vectors: Any) -> Any:
        return functional.linear((vectors - self._centre) / self._scale, *self._head)

    def _tensor(self, array: Any) -> Any:
        return torch.tensor(array, dtype=torch.float32, device=self._device)


def _top_layers(model: Any) -> dict[str, Any]:
    """Unfreeze as many of the top layers as _MOST_WEIGHTS allows, and return their weights."""
    found = [(re.search(r"\.(\d+)\.", name), name, one) for name, one in model.named_parameters()]
    layered = [(int(match[1]), name, one) for match, name, one in found if match]
    sizes = Counter[int]()
    for layer, _, one in layered:
        sizes[layer] += one.numel()
    lowest = len(sizes) - max(_MOST_WEIGHTS // max(sizes.values()), 1)
    return {name: one.requires_grad_() for layer, name, one in layered if layer >= lowest}


def _groups(windows: Sequence[Window], numbers: Sequence[int]) -> Iterator[list[int]]:
    """Group windows of like length, since padding costs as much time as text."""
    group: list[int] = []
    pieces = 0
    for number in sorted(numbers, key=lambda number: len(windows[number].ids)):
        length = len(windows[number].ids)
        padded = length * (len(group) + 1)
        if group and padded > min(_PIECES_AT_ONCE, _MOST_PADDING * (pieces + length) + 32):
            yield group
            group, pieces = [], 0
        group.append(number)
        pieces += length
    yield group


def _unit_offsets(windows: Sequence[Window]) -> Any:
    return offsets_of(np.array([len(window.starts) for window in windows]))
