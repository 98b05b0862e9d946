"""Splitting items into the pieces that a model reads, in windows that it can hold."""

from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from aldaemon.encoders.lookup import ARCHITECTURE, LENGTHS, PROMPTS, EncoderFiles
from aldaemon.learning.arrays import Floats, Ints, offsets_of
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Item

_CHARACTERS_PER_PIECE = 32  # a generous limit, which saves tokenising all of a very long text
_CONTEXT_SHARE = 8  # an eighth of a window, on each side, only gives context to the rest


class Window(NamedTuple):
    """Pieces for one pass through a model. Unit i is made of `ids[starts[i] : stops[i]]`."""

    ids: Ints
    starts: Ints
    stops: Ints

    def shares(self) -> Floats:
        """Return the matrix that averages the pieces' vectors into the units' vectors."""
        places = np.arange(len(self.ids))
        within = (self.starts[:, None] <= places) & (places < self.stops[:, None])
        return np.asarray(within / within.sum(axis=1, keepdims=True), np.float32)


class Reader:
    def __init__(
        self, files: EncoderFiles, prefix: str | None, max_tokens: int, *, for_tokens: bool
    ) -> None:
        self._prefix = _own_prompt(files) if prefix is None else prefix
        self._length, self._for_tokens = min(max_tokens, _max_tokens(files)), for_tokens
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        if not for_tokens:
            self._tokenizer.enable_truncation(self._length)

    def windows(self, item: Item) -> list[Window]:
        """A text is one unit, read from its start. For spans, each of its tokens is a unit."""
        if self._for_tokens:
            return self._token_windows(item)
        start = " ".join(item.display_text.split(maxsplit=self._length)[: self._length])
        text = self._prefix + _valid(start[: self._length * _CHARACTERS_PER_PIECE])
        ids = np.array(self._tokenizer.encode(text).ids or [0], np.int64)
        return [Window(ids, np.zeros(1, np.int64), np.array([len(ids)]))]

    def _token_windows(self, item: Item) -> list[Window]:
        text, edges = _text_and_edges(item)
        # The space makes the first word look like any other to a tokenizer that marks spaces.
        encoding = self._tokenizer.encode(" " + _valid(text), add_special_tokens=False)
        ids = np.array(encoding.ids or [0], np.int64)
        places = np.array(encoding.offsets or [(0, 0)], np.int64) - 1
        # A token that the tokenizer drops, such as an invisible one, takes its neighbour's piece.
        starts = np.minimum(np.searchsorted(places[:, 1], edges[:, 0], "right"), len(ids) - 1)
        stops = np.maximum(np.searchsorted(places[:, 0], edges[:, 1]), starts + 1)
        frame = np.array(self._tokenizer.encode(self._prefix.strip()).ids, np.int64)
        opening, closing = frame[:-1][: self._length // 2], frame[-1:]
        room = self._length - len(opening) - len(closing)
        windows, token = [], 0
        while token < len(edges):
            first = max(min(starts[token] - room // _CONTEXT_SHARE, len(ids) - room), 0)
            last = min(first + room, len(ids))
            reach = last if last == len(ids) else last - room // _CONTEXT_SHARE
            own = slice(token, max(int(np.searchsorted(starts, reach)), token + 1))
            shift = len(opening) - first
            pieces = np.concatenate([opening, ids[first:last], closing])
            windows.append(Window(pieces, starts[own] + shift, stops[own].clip(max=last) + shift))
            token = own.stop
        return windows


def _text_and_edges(item: Item) -> tuple[str, Ints]:
    if item.tokens is None:
        text = item.text or ""
        return text, np.array(tokenise(text), np.int64).reshape(-1, 2)
    starts = offsets_of(np.array([len(token) + 1 for token in item.tokens], np.int64))
    return " ".join(item.tokens), np.column_stack([starts[:-1], starts[1:] - 1])


def _valid(text: str) -> str:
    """Replace lone surrogates, which the tokenizer refuses, without moving any character."""
    return text.encode(errors="replace").decode()


def _own_prompt(files: EncoderFiles) -> str:
    settings = files.settings(PROMPTS)
    prompts = settings.get("prompts") or {}
    names = ("classification", "Classification", settings.get("default_prompt_name"))
    return next((str(prompts[name]) for name in names if prompts.get(name)), "")


def _max_tokens(files: EncoderFiles) -> int:
    # RoBERTa and similar models reserve two positions.
    positions = files.settings(ARCHITECTURE).get("max_position_embeddings", 514) - 2
    return int(files.settings(LENGTHS).get("max_seq_length") or positions)
