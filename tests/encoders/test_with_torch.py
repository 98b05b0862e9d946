"""The real models against their reference implementations, and what only PyTorch can do."""

from pathlib import Path

import numpy as np
import pytest

from aldaemon.encoders import Encoders
from aldaemon.encoders.catalogue import KNOWN, MINI_LM, Choice
from aldaemon.encoders.encoder import Encoder
from aldaemon.encoders.lookup import locate
from aldaemon.encoders.networks import load_network
from aldaemon.encoders.reading import Reader
from aldaemon.learning.arrays import one_hot, unit_length
from aldaemon.records import Item
from tests.support.encoders import encoders_of, english_recipe, tiny_model
from tests.support.learning import texts

pytestmark = [pytest.mark.torch, pytest.mark.timeout(900)]

TEXTS = [
    "I was charged twice for the same order.",
    "Der Drucker im zweiten Stock ist seit Montag kaputt.",
    "what's the ETA on parcel #4471?? 😡",
    "The committee met in Geneva on Tuesday, and agreed on nothing. " * 20,
]


def centred_cosines(ours, theirs):
    """Vectors share a large mean, which would make any two of them look alike."""
    centre = theirs.mean(axis=0)
    return (unit_length(ours - centre) * unit_length(theirs - centre)).sum(axis=1)


@pytest.mark.parametrize(
    "name",
    [
        MINI_LM,
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_text_vectors_match_sentence_transformers(name):
    from sentence_transformers import SentenceTransformer

    encoders = encoders_of(encoder=name)
    reference = SentenceTransformer(name.replace("Xenova", "sentence-transformers"), device="cpu")
    reference.max_seq_length = 128
    theirs = reference.encode(TEXTS, prompt=KNOWN[name].prefix, normalize_embeddings=True)

    ours = encoders(texts(*TEXTS))[:, : encoders.parts[0].width]

    assert centred_cosines(ours, theirs).min() > 0.97


@pytest.mark.parametrize(
    ("name", "layers"),
    [("distilbert/distilbert-base-uncased", (3, 4)), ("FacebookAI/xlm-roberta-base", (6, 7, 8))],
)
def test_token_vectors_match_transformers(name, layers):
    import torch
    import transformers

    words = [
        "Angela",
        "Merkel",
        "besuchte",
        "Reykjavik",
        ",",
        "where",
        "Unilever",
        "had",
        "opened",
        "an",
        "office",
        ".",
    ]
    pieces = transformers.AutoTokenizer.from_pretrained(name)(
        words, is_split_into_words=True, return_tensors="pt"
    )
    with torch.no_grad():
        model = transformers.AutoModel.from_pretrained(name)
        states = model(**pieces, output_hidden_states=True).hidden_states
    mixed = np.mean([states[layer][0].numpy() for layer in layers], axis=0)
    owners = np.array(pieces.word_ids())
    theirs = np.array([mixed[owners == word].mean(axis=0) for word in range(len(words))])

    ours = encoders_of("spans", encoder=name)([Item("", tokens=words)])

    assert centred_cosines(ours, theirs).min() > 0.95


def test_another_architecture_runs_on_pytorch(tmp_path):
    folder = tiny_model(tmp_path, "electra")
    reference = np.load(folder / "reference.npz")
    files = locate(Choice(str(folder)), folder)

    network = load_network(files, [2, 3], {}, eight_bit=True, pooled=False)

    assert np.array(network(reference["ids"])) == pytest.approx(reference["states"], abs=1e-4)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "xlm-roberta", "mpnet", "electra"])
@pytest.mark.parametrize("task", ["single-label", "multi-label", "spans"])
def test_a_tuned_encoder_learns_and_predicts_as_it_did_in_training(tmp_path, kind, task):
    from aldaemon.encoders.training import Trainer

    recipe = english_recipe(task, encoder=str(tiny_model(tmp_path, kind)))
    encoders = Encoders(recipe, Path())
    [files], [choice] = encoders.files, encoders.choices
    generator = np.random.default_rng(0)
    words = ["".join(generator.choice(list("abcd"), generator.integers(2, 9))) for _ in range(96)]
    items, members = texts(*words), one_hot(np.array([word.count("a") % 2 for word in words]), 2)
    reader = Reader(files, None, 128, for_tokens=choice.for_tokens)
    windows = [window for item in items for window in reader.windows(item)]
    trainer = Trainer(files, exclusive=task != "multi-label", seed=0, on_step=int)
    trainer.start_head(windows, members)

    def lead():
        logits = trainer.logits(windows)
        return (logits[members] - logits[~members]).mean()

    before, untuned = lead(), trainer.weights()
    trainer.train(windows, members, 20)
    weights, bias = trainer.head()
    vectors = Encoder(files, choice, recipe.features, trainer.weights())(items)

    assert lead() > before
    assert any((one != untuned[name]).any() for name, one in trainer.weights().items())
    assert (
        np.corrcoef((vectors @ weights.T + bias)[:, 0], trainer.logits(windows)[:, 0])[0, 1] > 0.98
    )
