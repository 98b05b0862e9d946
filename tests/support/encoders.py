"""Encoders for tests: tiny random models, and a stand-in that needs no model."""

import shutil
import zlib
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.encoders.language import encoders_for, with_encoders
from aldaemon.learning.arrays import Part
from aldaemon.learning.defaults import for_pool

TINY = Path(__file__).parents[1] / "fixtures" / "tiny-encoders"


def tiny_model(parent, kind="bert"):
    """Copy a tiny model, and give it a tokenizer whose pieces are single letters and digits."""
    folder = shutil.copytree(TINY / kind, parent / kind)
    pieces = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *"abcdefghijklmnopqrstuvwxyz0123456789"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def english_recipe(task="single-label", labels=None, **features):
    """The recipe of a new project with an English pool."""
    recipe = Recipe.model_validate({"task": task, "labels": labels, "features": features})
    return with_encoders(for_pool(recipe, "text"), lambda: encoders_for(task, {"en": 1}))


def encoders_of(task="single-label", **features):
    return Encoders(english_recipe(task, **features), Path())


class WordVectors:
    """Gives each word a random vector, whatever its digits, and a text the sum of its words'."""

    parts = (Part(64, 1.0),)

    def __init__(self):
        self.seen = []

    def __call__(self, items):
        self.seen += [item.display_text for item in items]
        rows = []
        for item in items:
            vectors = [_vector(word) for word in item.display_text.split()]
            rows += vectors if item.tokens else [np.sum(vectors, axis=0)]
        return np.array(rows, np.float32).reshape(-1, 64)


def _vector(word):
    topic, own = (
        np.random.default_rng(zlib.crc32(text.encode())).normal(size=64)
        for text in (word.rstrip("0123456789"), word)
    )
    return topic + own
