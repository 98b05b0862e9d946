"""These use the smaller of the default models, which is downloaded on the first run."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from aldaemon.encoders import Encoders
from aldaemon.encoders.cache import CachedEmbed
from aldaemon.encoders.catalogue import MINI_LM, Choice
from aldaemon.encoders.lookup import LENGTHS, POOLING, PROMPTS, locate
from aldaemon.errors import AldaemonError
from tests.support.encoders import encoders_of, english_recipe
from tests.support.learning import on_texts, texts

TEXTS = ["My card was charged twice.", "I was billed double.", "The app crashes at start."]


@pytest.fixture(scope="module")
def files():
    return encoders_of(encoder=MINI_LM).files[0]


@pytest.fixture(scope="module")
def encoder():
    return on_texts(encoders_of(encoder=MINI_LM))


@pytest.fixture
def folder(files, tmp_path):
    """The default model, as a user's own folder."""
    (tmp_path / "model" / "1_Pooling").mkdir(parents=True)
    (tmp_path / "model" / "model_quantized.onnx").symlink_to(files.weights)
    (tmp_path / "model" / "tokenizer.json").symlink_to(files.tokenizer)
    return tmp_path / "model"


def encoder_in(folder, **settings):
    encoders = Encoders(english_recipe(encoder=folder.name, **settings), folder.parent)
    assert encoders.parts
    return on_texts(encoders)


def test_texts_that_mean_the_same_lie_close(encoder):
    vectors = encoder(TEXTS)
    assert (vectors.shape, vectors.dtype) == ((3, 384), np.float32)
    same, close, far = vectors @ vectors[0]
    assert same == pytest.approx(1, abs=1e-5)
    assert close > far + 0.3


def test_a_vector_does_not_depend_on_its_neighbours(encoder):
    assert np.array_equal(encoder(["word " * 90, *TEXTS])[2], encoder(TEXTS[1:2])[0])


def test_odd_texts_get_vectors(encoder):
    vectors = encoder(["", " \n", "\ud800\x00", "请寄发票", "x" * 10**6, "long " * 10**6])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert encoder([]).shape == (0, 384)


def test_a_folder_gives_the_same_vectors_as_the_hub(folder, encoder):
    assert np.array_equal(encoder_in(folder)(TEXTS), encoder(TEXTS))


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_the_models_own_pooling_is_used_and_changes_the_digest(folder, encoder, pooling):
    before = locate(Choice(str(folder)), Path()).digest
    (folder / POOLING).write_text(json.dumps(pooling | {"pooling_mode_max_tokens": False}))
    assert encoder_in(folder)(TEXTS)[0] @ encoder(TEXTS)[0] < 0.9
    assert locate(Choice(str(folder)), Path()).digest != before


def test_the_models_own_prompt_is_used_unless_a_prefix_is_set(folder, encoder):
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    (folder / PROMPTS).write_text(json.dumps(prompts))
    assert np.array_equal(encoder_in(folder)(["rain"]), encoder(["query: rain"]))
    assert np.array_equal(encoder_in(folder, prefix="")(["rain"]), encoder(["rain"]))


def test_a_text_is_cut_at_the_setting_or_the_models_own_limit(folder, encoder):
    text, start = "one two three four five six seven eight", "one two three four five six"
    assert np.array_equal(encoder_in(folder, max_tokens=8)([text]), encoder([start]))
    (folder / LENGTHS).write_text('{"max_seq_length": 8}')
    assert np.array_equal(encoder_in(folder)([text]), encoder([start]))


def test_a_wrong_folder_or_name_is_explained(folder):
    with pytest.raises(AldaemonError, match="there is no folder"):
        locate(Choice("./absent"), folder)
    (folder / "model_quantized.onnx").unlink()
    with pytest.raises(AldaemonError, match=r"should hold tokenizer\.json and one of"):
        encoder_in(folder)
    (folder / "model_quantized.onnx").write_text("not a model")
    with pytest.raises(AldaemonError, match="cannot be run"):
        encoder_in(folder)


def locate_without_network(**environment):
    script = (
        "import pathlib, sys\n"
        "from aldaemon.config.sections import Features\n"
        "from aldaemon.encoders.catalogue import MINI_LM, choices\n"
        "from aldaemon.encoders.lookup import locate\n"
        "[choice] = choices(Features(encoder=MINI_LM), 'single-label')\n"
        "print(locate(choice, pathlib.Path()).digest, 'onnxruntime' in sys.modules)"
    )
    with socket.socket() as deaf:  # bound but not listening, so connections are refused
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": "127.0.0.1"}
        settings = os.environ | hub | environment
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=settings, capture_output=True, text=True, check=False)


def test_a_downloaded_model_needs_no_network(files):
    assert locate_without_network().stdout.split() == [files.digest, "False"]


def test_without_model_or_network_the_error_says_how_to_go_on(tmp_path):
    error = locate_without_network(
        HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path)
    ).stderr.splitlines()[-1]
    assert "AldaemonError: The encoder" in error
    assert 'kind = "words"' in error


def test_the_cache_embeds_each_text_once(tmp_path, monkeypatch, encoder):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    totals = []

    def embedded(strings, **settings):
        embed = CachedEmbed(english_recipe(encoder=MINI_LM, **settings), Path(), totals.append)
        return embed(texts(*strings))

    embedded(TEXTS[:2] * 2)
    assert np.array_equal(embedded(TEXTS[::-1]), encoder(TEXTS[::-1]))
    embedded(TEXTS)
    embedded(TEXTS, prefix="query: ")
    assert totals == [2, 1, 3]


def test_a_damaged_cache_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    embed = CachedEmbed(english_recipe(encoder=MINI_LM), Path())
    embed(texts(*TEXTS))
    embed.path.write_text("not a database" * 100)
    with pytest.raises(AldaemonError, match=embed.path.name):
        embed(texts(*TEXTS))
