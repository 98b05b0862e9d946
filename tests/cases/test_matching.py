"""An answer is stored on the one item that everything in it agrees on."""

import shlex

from aldaemon.reporting.status import read_status
from aldaemon.service.intake.unread_answers import unread_answer_notes
from tests.support.service import command

SINGLE = "--pool pool.jsonl --task single-label"


def test_texts_that_look_the_same_are_one_item(case):
    project = case("g-normal-forms", SINGLE, "labels.csv")

    labels = ["delivery", "billing", "bug", "billing", "delivery"]
    assert project.export() == {f"u-{number}": one for number, one in enumerate(labels, 1)}


def test_offsets_move_onto_the_pools_spelling(case):
    project = case("g-normal-forms", "--pool pool.jsonl --task spans", "spans.jsonl")

    assert project.export() == {"u-6": ["0-12 PER", "22-29 LOC"]}


def test_tokens_find_the_text_that_they_spell_out(case):
    project = case("d-label-studio-conll", "--pool pool.jsonl --task spans", "export.conll")

    assert project.export() == {
        "s-1": ["0-13 PER", "22-31 LOC"],
        "s-11": ["0-5 PER", "37-46 LOC"],
        "s-12": ["6-14 PER"],
    }


def test_a_slip_of_the_keyboard_is_no_class(case):
    project = case("e-typo", SINGLE, "answers.csv")

    assert len(project.export()) == 11
    assert set(project.export().values()) == {"billing", "delivery", "bug"}
    assert ["did you mean billing?" in cause for cause in project.causes()] == [True]


def test_a_label_that_is_declared_is_no_slip_of_the_keyboard(case):
    project = case("e-typo", f"{SINGLE} --labels billing,biling,delivery,bug", "answers.csv")

    assert (project.export()["t-10"], project.causes()) == ("biling", [])


def test_minus_one_is_a_class_only_if_declared(case):
    files = ("train.jsonl", "test.jsonl")
    project = case("e-hugging-face-numbers", SINGLE, *files)
    declared = case("e-hugging-face-numbers", f"{SINGLE} --labels=-1,0,1,2", *files)

    assert project.export() == {"t-1": "0", "t-2": "1", "t-3": "2"}
    assert ["usually means no label" in cause for cause in project.causes()] == [True] * 3
    assert declared.export() == project.export() | dict.fromkeys(("t-4", "t-5", "t-6"), "-1")


def test_the_pools_own_item_id_names_no_item(case):
    project = case("h-own-item-id", SINGLE, "export.json")

    assert project.export() == {"1": "billing", "2": "delivery", "3": "bug", "4": "billing"}
    project.send({"id": 1, "item_id": 7, "label": "bug", "annotator": "label-studio:1"})
    assert project.export() == {"1": "bug", "2": "delivery", "3": "bug", "4": "billing"}


def test_pairs_that_share_a_text_are_not_taken_for_one_item(case):
    project = case("h-pair-tasks", SINGLE, "export.json")

    assert project.export() == {}
    assert ["several items share this text" in cause for cause in project.causes()] == [True] * 5
    project.send({"id": "q-1", "label": "yes"}, {"id": "q-2", "label": "no"})
    assert project.export() == {"q-1": "yes", "q-2": "no"}


def test_status_tells_of_the_pools_own_answers_until_they_are_imported(case):
    project = case("h-pool-with-labels", "--pool pool.csv --task single-label")
    (note,) = read_status(project.project, unread_answer_notes).notes
    assert note.startswith("4 rows of the pool hold an answer in `label` that is not counted")

    command(*shlex.split(note.partition("with: aldaemon ")[2]))
    project.look()

    assert project.export() == {"t-1": "billing", "t-2": "delivery", "t-3": "bug", "t-4": "billing"}
    assert read_status(project.project, unread_answer_notes).notes == []
