"""Our graphs against the states that transformers gives for the same weights."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file

from aldaemon.encoders import architectures
from aldaemon.encoders.architectures import LAYOUTS
from aldaemon.encoders.catalogue import Choice
from aldaemon.encoders.lookup import locate
from aldaemon.encoders.networks import load_network
from aldaemon.errors import AldaemonError
from aldaemon.learning.arrays import unit_length
from tests.support.encoders import encoders_of, tiny_model
from tests.support.learning import texts


def states_and_reference(folder, *, eight_bit):
    reference = np.load(folder / "reference.npz")
    files = locate(Choice(str(folder)), folder)
    network = load_network(files, [2, 3], {}, eight_bit=eight_bit, pooled=False)
    return np.array(network(reference["ids"])), reference["states"]


@pytest.mark.parametrize("kind", LAYOUTS)
def test_each_architecture_matches_transformers(tmp_path, kind):
    folder = tiny_model(tmp_path, kind)
    exact, reference = states_and_reference(folder, eight_bit=False)
    rounded, _ = states_and_reference(folder, eight_bit=True)

    assert exact == pytest.approx(reference, abs=1e-4)
    assert 1e-4 < np.abs(rounded - reference).mean() < 0.02


def test_half_precision_and_the_old_names_of_weights_are_read(tmp_path):
    folder = tiny_model(tmp_path)
    weights = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): one.astype(
            "f2"
        )
        for name, one in load_file(folder / "model.safetensors").items()
    }
    save_file(weights, folder / "model.safetensors")

    states, reference = states_and_reference(folder, eight_bit=False)
    assert states == pytest.approx(reference, abs=0.02)


def test_an_onnx_export_runs_in_eight_bits_unless_the_project_began_without(tmp_path):
    folder, generator = tiny_model(tmp_path), np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(generator.normal(size=shape).astype(np.float32), name)
        for name, shape in (("words", (40, 16)), ("mixing", (16, 16)))
    ]
    nodes = [
        helper.make_node("Gather", ["words", "input_ids"], ["embedded"]),
        helper.make_node("MatMul", ["embedded", "mixing"], ["last_hidden_state"]),
    ]
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "n"])
    states = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [1, "n", 16])
    graph = helper.make_graph(nodes, "export", [ids], [states], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10)
    onnx.save(model, folder / "model.onnx")
    words, mixing = map(numpy_helper.to_array, weights)
    expected = unit_length((words[[2, 4, 5, 3]] @ mixing).mean(axis=0, keepdims=True))
    held = sorted(folder.iterdir())

    exact, rounded = (encoders_of(encoder=str(folder), version=n)(texts("ab")) for n in (1, 2))

    assert exact == pytest.approx(expected, abs=1e-6)
    assert 1e-4 < np.abs(rounded - expected).max() < 0.02
    assert sorted(folder.iterdir()) == held

    # The hub's cache links to a large model's separate weights, which onnx would refuse to load.
    external = {"save_as_external_data": True, "location": "model.onnx_data"}
    onnx.save(model, folder / "model.onnx", **external)
    for name in ("model.onnx", "model.onnx_data"):
        (folder / name).symlink_to((folder / name).rename(tmp_path / f"blob-{name}"))
    assert encoders_of(encoder=str(folder))(texts("ab")) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "changes"), [("electra", {}), ("bert", {"position_embedding_type": "relative_key"})]
)
def test_another_architecture_asks_for_the_torch_extra(tmp_path, monkeypatch, kind, changes):
    monkeypatch.setattr(architectures, "has_torch", lambda: False)
    config = tiny_model(tmp_path, kind) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))

    with pytest.raises(AldaemonError, match=rf"{kind}.*needs PyTorch.*torch extra"):
        encoders_of(encoder=str(config.parent))(texts("a"))


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_damaged_file_is_explained(tmp_path, name):
    folder = tiny_model(tmp_path)
    (folder / name).write_text("damaged")

    with pytest.raises(AldaemonError, match=str(folder)):
        encoders_of(encoder=str(folder))(texts("a"))


def test_several_encoders_stand_side_by_side_each_with_its_prefix(tmp_path):
    names = [str(tiny_model(tmp_path, kind)) for kind in ("bert", "mpnet")]
    both = encoders_of(encoder=names, prefix={names[1]: "q "})

    alone = [
        encoders_of(encoder=name)(texts(one)) for name, one in zip(names, ("a", "q a"), strict=True)
    ]
    assert np.array_equal(both(texts("a")), np.hstack(alone))
    assert [part.width for part in both.parts] == [16] * 4
