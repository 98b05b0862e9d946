"""Which version and files of a sentence model are used, against a small hub of the test's own."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.sections import Features
from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.encoders.catalogue import KNOWN, Choice, choices
from aldaemon.encoders.lookup import POOLING, TOKENIZER, locate
from aldaemon.errors import AldaemonError
from aldaemon.service.jobs.featurising import space_settings
from aldaemon.service.pinning import ENCODER_IN_BASIS, pin_encoders, with_pinned_encoders
from tests.support.texts import corpus

NAME, OLD, NEW = "maker/model", "a" * 40, "b" * 40
ONNX, SAFETENSORS = "onnx/model.onnx", "model.safetensors"
FILES = (TOKENIZER, POOLING, ONNX, SAFETENSORS)
FEATURES = {"kind": "embeddings", "encoder": NAME}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        self.server.requests.append(self.path)
        commit = next((one for one in (OLD, NEW) if one in self.path), self.server.main)
        if self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": NAME, "sha": commit, "siblings": siblings}).encode()
        else:
            body = f"{self.path.split('/', 5)[5]} at {commit}".encode()
        self.send_response(403 if self.server.is_closed else 200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.main, server.requests, server.is_closed = OLD, [], False
        server.cache = tmp_path / "cache"
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(server.cache / "hub"))
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(server.cache / "assets"))
        api = huggingface_hub.HfApi(address, token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch_as_another_library():
    for name in (TOKENIZER, SAFETENSORS):
        huggingface_hub.hf_hub_download(NAME, name)


def pin(desk):
    root, ledger = desk.project.root, desk.ledger
    return pin_encoders(root, with_pinned_encoders(root, desk.settings, ledger), ledger)


def start(desk):
    desk.restart()
    return pin(desk)


def test_a_partial_cache_is_completed_once(hub):
    fetch_as_another_library()
    hub.is_closed = True
    assert locate(Choice(NAME), Path()).names == (SAFETENSORS, TOKENIZER)

    hub.is_closed, hub.main = False, NEW
    files = locate(Choice(NAME), Path())
    assert (files.names, files.revision) == ((ONNX, TOKENIZER, POOLING), OLD)
    assert files.weights.read_text() == f"{ONNX} at {OLD}"

    hub.requests.clear()
    assert (locate(Choice(NAME), Path()), hub.requests) == (files, [])


def test_a_new_host_gets_the_version_that_the_project_began_with(hub, make_desk):
    desk = make_desk(corpus(5)[0], features=FEATURES)
    settings, digest = start(desk)
    assert space_settings(settings) == space_settings(desk.settings)
    hub.main = NEW

    shutil.rmtree(hub.cache)
    as_workers_and_saved_models_have_it = Recipe.model_validate(settings.recipe().model_dump())
    assert Encoders(as_workers_and_saved_models_have_it, Path()).files[0].digest == digest
    shutil.rmtree(hub.cache)
    assert start(desk)[1] == digest

    shutil.rmtree(hub.cache)
    hub.is_closed = True
    with pytest.raises(AldaemonError, match=f"at revision {OLD}"):
        start(desk)

    hub.is_closed = False
    desk.files.configure(features={"revision": NEW})
    assert start(desk)[1] != digest


def test_a_project_that_recorded_no_version_keeps_the_files_that_it_used(
    hub, make_desk, monkeypatch
):
    monkeypatch.setattr("aldaemon.service.pinning.check_supported", id)  # the files are not real
    fetch_as_another_library()
    used = locate(Choice(NAME, files=(TOKENIZER, SAFETENSORS)), Path())
    desk = make_desk(corpus(5)[0], features=FEATURES)
    basis = desk.ledger.facts.setting_fingerprints
    desk.ledger.facts.setting_fingerprints = basis | {ENCODER_IN_BASIS: fingerprint(used.digest)}
    assert locate(Choice(NAME), Path()) != used  # another project fills the cache

    settings, digest = pin(desk)

    assert (digest, settings.recipe().features.files) == (
        used.digest,
        {NAME: [SAFETENSORS, TOKENIZER]},
    )
    assert locate(Choice(NAME), Path(), used.digest) == used


def test_spans_take_safetensors_for_their_inner_layers(hub):
    assert locate(Choice(NAME, for_tokens=True), Path()).names[0] == SAFETENSORS


def test_the_default_models_are_pinned_unless_a_revision_is_asked_for():
    pinned = choices(Features(encoder=list(KNOWN)), "single-label")
    assert [len(choice.revision) for choice in pinned] == [40] * len(KNOWN)

    name = "intfloat/e5-small-v2"
    assert choices(Features(encoder=name, revision=NEW), "") == [Choice(name, NEW, None, "query: ")]
    assert choices(Features(encoder=name, version=1), "") == [Choice(name)]
