"""The pool, and what is set aside from it."""

import gzip

import pytest

from aldaemon.errors import AldaemonError, ConfigError
from aldaemon.service.rounds.scheduler import Tally, is_round_due
from tests.support.desk import Desk, set_state
from tests.support.service import write_jsonl
from tests.support.texts import corpus


def pool_ids(desk):
    return [item.id for item in desk.ledger.items.unlabelled()]


def test_named_columns_and_stable_ids(tmp_path):
    found = []
    for name, rows in (("a", "first\nsecond\nfirst\n"), ("b", "second\nfirst\n")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "pool.csv.gz").write_bytes(gzip.compress(f"Body\n{rows}".encode()))
        desk = Desk(tmp_path / name, None, pool="pool.csv.gz", columns={"text": "Body"})
        found.append(pool_ids(desk))
        desk.close()

    assert len(found[0]) == 2
    assert found[0] == found[1][::-1]


def test_bad_pool_records_are_rejected_alone_and_a_mended_pool_is_taken_up(make_desk):
    items = [{"id": "a", "text": "one"}, {"id": "a", "text": "two"}, {"id": "b"}, {"vector": [1]}]
    desk = make_desk(items)
    assert pool_ids(desk) == ["a"]
    assert sorted(where[:2] for where in desk.rejected()) == [("pool.jsonl", n) for n in (2, 3, 4)]

    write_jsonl(desk.project.root / "pool.jsonl", [items[0], {"id": "b", "text": "two"}])
    desk.restart()

    assert (pool_ids(desk), desk.rejected()) == (["a", "b"], [])


@pytest.mark.parametrize(("size", "expected"), [(1099, 0), (1100, 200), (30_000, 5000)])
def test_the_confidence_set_is_a_fifth_of_the_distinct_unlabelled_texts(make_desk, size, expected):
    items = [{"id": n, "text": f"text {n % size}"} for n in range(size + 500)]
    desk = make_desk(items)
    desk.send(*({"id": n, "label": "a"} for n in range(100)))

    desk.hold_out()
    drawn = desk.ledger.items.reserved("confidence")
    desk.restart()
    desk.hold_out()

    assert len(drawn) == expected
    assert not set(drawn) & set(range(100))
    assert desk.ledger.items.reserved("confidence") == drawn


def test_a_label_for_a_confidence_item_is_exported_but_not_trained_on(make_desk):
    desk = make_desk(corpus(1000)[0])
    desk.hold_out()
    held = desk.ledger.items.at_rows(desk.ledger.items.reserved("confidence"))[0].item

    desk.send({"id": held.id, "label": "a"})

    assert desk.labels() == {held.id: "a"}
    assert desk.ledger.labels.training()[0].rows == []


def test_only_a_large_addition_gets_a_share_of_the_confidence_set(make_desk):
    desk = make_desk(corpus(1000)[0])
    sizes = []
    for count in (1000, 1900, 2500):
        write_jsonl(desk.project.root / "pool.jsonl", corpus(count)[0])
        desk.restart()
        desk.hold_out()
        sizes.append(len(desk.ledger.items.reserved("confidence")))

    assert sizes == [200, 200, 500]


def test_the_pool_cannot_be_its_own_confidence_set(make_desk):
    with pytest.raises(ConfigError, match="leaves nothing to label"):
        make_desk(corpus(10)[0], confidence_set="pool.jsonl")


def test_the_task_of_a_project_with_labels_cannot_change(make_desk):
    desk = make_desk(corpus(10)[0])
    desk.send({"id": "item-0", "label": "a"})
    desk.files.configure(task="multi-label")

    with pytest.raises(ConfigError, match='task should be "single-label"'):
        desk.restart()


def test_a_running_project_keeps_the_defaults_that_it_began_with(make_desk):
    desk = make_desk(corpus(10)[0], selection={"batch_size": None})
    set_state(desk.ledger, round=1)
    with desk.ledger.transaction():
        older = desk.ledger.facts.defaults
        older["selection"]["batch_size"], older["stopping"]["falls"] = 7, 9
        desk.ledger.facts.defaults = older
    desk.files.configure(stopping={"falls": 4})

    desk.restart()

    settings = desk.settings
    assert (settings.selection.batch_size, settings.stopping.falls) == (7, 4)


@pytest.mark.parametrize(
    ("answered", "outstanding", "from_last_batch", "silence", "due"),
    [
        (49, 1, 1, 59, False),
        (50, 50, 50, 0, True),
        (3, 0, 0, 0, True),
        (40, 10, 10, 60, True),
        (39, 11, 11, 999, False),
        (8, 2, 2, 60, True),
        (48, 2, 0, 0, True),
        (1, 49, 0, 999, False),
    ],
)
def test_when_a_round_is_due(answered, outstanding, from_last_batch, silence, due):
    assert is_round_due(Tally(50, answered, outstanding, from_last_batch), silence, 60) == due


def test_a_label_in_use_cannot_be_left_out_of_the_list(make_desk):
    desk = make_desk(corpus(10)[0])
    desk.send({"id": "item-0", "label": "spam"}, {"id": "item-1", "label": "spam"})
    desk.files.configure(labels=["ham", "junk"])

    with pytest.raises(ConfigError, match="leaves out 'spam', which 2 of"):
        desk.restart()


def test_an_emptied_ledger_is_not_taken_for_a_new_one(make_desk):
    desk = make_desk(corpus(10)[0])
    desk.close()
    desk.project.ledger.write_bytes(b"")

    with pytest.raises(AldaemonError, match="is damaged"):
        desk.open()


def test_an_added_file_may_use_the_usual_column_names(make_desk, tmp_path):
    desk = make_desk([{"id": "a", "body": "one"}], columns={"text": "body"})

    desk.pool.add(write_jsonl(tmp_path / "more.jsonl", [{"id": "b", "text": "two"}]), "more", int)
    desk.pool.step()

    assert pool_ids(desk) == ["a", "b"]
