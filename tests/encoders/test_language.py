"""The pool's language picks the encoders, and a model that cannot read the pool is pointed out."""

from pathlib import Path

import pytest

from aldaemon.encoders.catalogue import KNOWN, MINI_LM
from aldaemon.encoders.language import detect, encoders_for, in_words, misfits
from aldaemon.encoders.lookup import locate
from aldaemon.service.pinning import pin_languages, with_pinned_encoders
from tests.support.desk import set_state
from tests.support.encoders import encoders_of, english_recipe, tiny_model
from tests.support.learning import texts
from tests.support.service import command, write_jsonl

ENGLISH = ["My card was charged twice this month.", "The app crashes whenever I open the settings."]
GERMAN = ["Meine Karte wurde diesen Monat zweimal belastet.", "Die App stürzt beim Start immer ab."]
CHINESE = ["这个月我的卡被扣了两次款。", "打开设置时应用程序会崩溃。"]


def pool(sentences, count=40):
    return [{"id": str(n), "text": f"{sentences[n % len(sentences)]} {n}"} for n in range(count)]


@pytest.mark.parametrize(
    ("sentences", "words", "is_english"),
    [
        (ENGLISH, "in English", True),
        (ENGLISH * 20 + GERMAN, "in English", True),
        ([text.upper() for text in ENGLISH], "in English", True),
        (["12", "", "\ud800"], "in no language that could be detected", True),
        (GERMAN, "not in English (de 100%)", False),
        (CHINESE, "not in English (zh 100%)", False),
        (ENGLISH * 3 + GERMAN, "partly not in English (en 75%, de 25%)", False),
    ],
)
@pytest.mark.parametrize("task", ["single-label", "spans"])
def test_the_language_picks_the_encoders(sentences, words, is_english, task):
    languages = detect(texts(*sentences))

    assert in_words(languages) == words
    assert {KNOWN[name].is_english for name in encoders_for(task, languages)} == {is_english}


def test_a_pool_that_is_sorted_by_language_is_seen_as_mixed():
    assert detect(texts(*ENGLISH * 4000, *GERMAN * 1000))["de"] == pytest.approx(0.2, abs=0.05)


def test_init_says_what_it_chose_and_how_large_the_download_is(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    path = write_jsonl(tmp_path / "pool.jsonl", pool(GERMAN))

    said = command("init", tmp_path / "p", "--pool", path, "--task", "single-label").stdout

    assert "not in English (de 100%)" in said
    assert "paraphrase-multilingual-MiniLM-L12-v2. The first run will download 480 MB." in said


def test_init_points_out_an_encoder_that_does_not_exist(tmp_path):
    path = write_jsonl(tmp_path / "pool.jsonl", pool(GERMAN))
    options = ("--pool", path, "--task", "spans", "--set", "features.encoder=./absent")

    assert "there is no folder" in command("init", tmp_path / "p", *options).stdout


def test_an_english_model_for_a_german_pool_is_pointed_out(make_service):
    service = make_service(pool(GERMAN), features={"kind": None, "encoder": MINI_LM})

    assert "can read only English" in command("doctor", service.folder).stdout
    [warning] = service.start().logs("encoder_unsuitable")
    assert "de 100%" in warning["cause"]


def test_a_folders_language_is_told_from_its_vocabulary(tmp_path):
    english = locate(encoders_of().choices[0], Path()).folder
    for folder, count in ((english, 1), (tiny_model(tmp_path), 0)):
        recipe = english_recipe(encoder=str(folder))
        assert len(list(misfits(recipe, tmp_path, {"de": 1}))) == count


@pytest.mark.parametrize(("task", "encoders"), [("single-label", [MINI_LM]), ("spans", [])])
def test_a_project_of_the_first_release_keeps_its_features(make_desk, task, encoders):
    desk = make_desk(pool(GERMAN), task=task, features={"kind": None})
    set_state(desk.ledger, round=1)
    recorded = desk.ledger.facts.defaults
    del recorded["features"]["version"]
    recorded["features"] |= {"encoder": MINI_LM} if encoders else {"kind": "words"}
    with desk.ledger.transaction():
        desk.ledger.facts.defaults = recorded

    desk.restart()
    features = with_pinned_encoders(desk.project.root, desk.settings, desk.ledger).features

    assert (features.version, features.encoders) == (1, encoders)


def test_a_project_keeps_its_encoders_when_the_default_or_the_pool_changes(make_desk, monkeypatch):
    desk = make_desk(pool(ENGLISH), features={"kind": None})
    root = desk.project.root
    pin_languages(root, desk.settings, desk.ledger)
    began_with = with_pinned_encoders(root, desk.settings, desk.ledger).features.encoders

    write_jsonl(root / "pool.jsonl", pool(GERMAN, 400))
    monkeypatch.setattr("aldaemon.encoders.language.default_encoders", lambda *_, **__: ["a/b"])
    desk.restart()
    pin_languages(root, desk.settings, desk.ledger)

    assert with_pinned_encoders(root, desk.settings, desk.ledger).features.encoders == began_with
