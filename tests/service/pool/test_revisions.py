"""A pool file that changes under a running project."""

import json

import pytest

from aldaemon.records import Offer
from tests.support.desk import Desk
from tests.support.service import command, write_jsonl


@pytest.fixture
def on_csv(tmp_path):
    desks = []

    def make(content, **settings):
        (tmp_path / "pool.csv").write_text(content)
        desks.append(Desk(tmp_path, None, pool="pool.csv", **settings))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


def change(desk, content, mode="w"):
    with (desk.project.root / "pool.csv").open(mode) as file:
        file.write(content)
    desk.restart()


def send_out(desk, *rows):
    batch = [(stored, Offer(stored.item, 1)) for stored in desk.ledger.items.at_rows(rows)]
    with desk.ledger.transaction():
        desk.publish(1, batch)
    return [offer.item for offer in desk.ledger.outstanding.offers()]


def numbered(texts):
    return "id,text\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts))


def exported(desk):
    records = map(json.loads, command("export", desk.project.root).stdout.splitlines())
    return {record["id"]: (record["text"], record["label"]) for record in records}


@pytest.mark.parametrize(
    ("start", "item_id"),
    [("id,text\n1,crash\n20,refund inv", "20"), ("text\ncrash\nrefund inv", "t")],
)
def test_a_last_row_that_was_half_written_becomes_whole(on_csv, start, item_id):
    desk = on_csv(start)
    assert [item.text for item in send_out(desk, 1)] == ["refund inv"]

    change(desk, "oice tick", "a")
    change(desk, "et 20\n", "a")

    pool = list(desk.ledger.items.unlabelled())
    assert [item.text for item in pool] == ["crash", "refund invoice ticket 20"]
    assert pool[1].id.startswith(item_id)
    assert (desk.ledger.items.pool_size(), desk.rejected()) == (2, [])
    assert desk.ledger.outstanding.offers() == []


def test_a_last_row_that_was_cut_after_its_text_gets_its_other_columns(on_csv):
    desk = on_csv("id,text,language\n20,refund invoice,Eng")
    change(desk, "lish\n", "a")

    assert [item.extra for item in desk.ledger.items.unlabelled()] == [{"language": "English"}]


def test_an_answer_to_half_a_row_goes_to_the_whole_row(on_csv):
    desk = on_csv("id,text\n20,refund inv")
    desk.send({"id": "20", "label": "billing"})
    change(desk, "oice\n", "a")

    assert exported(desk) == {"20": ("refund invoice", "billing")}


def test_after_a_pool_is_numbered_anew_answers_are_placed_by_their_text(on_csv):
    desk = on_csv(numbered("abc"))
    desk.send({"id": "2", "label": "C"})
    send_out(desk, 0, 1)
    change(desk, numbered("xabc"))

    desk.send({"id": "0", "text": "a", "label": "A"}, {"id": "0", "text": "x", "label": "X"})
    desk.send({"id": "1", "label": "wrong"}, {"id": "1", "text": "unknown", "label": "wrong"})

    assert exported(desk) == {"0": ("x", "X"), "1": ("a", "A"), "3": ("c", "C")}
    causes = [cause for *_, cause in desk.rejected()]
    assert "3 of the file's ids" in causes[0]
    assert "has named two texts" in causes[1]
    assert "belongs to another text" in causes[2]


def test_items_with_ambiguous_ids_go_out_again_under_ids_that_can_be_answered(on_csv):
    desk = on_csv(numbered("abc"))
    send_out(desk, 1)
    change(desk, numbered("xabc"))
    assert desk.ledger.progress.state().round_wanted

    (item,) = send_out(desk, 1)
    desk.send({"id": item.id, "label": "B"})

    assert (exported(desk), desk.ledger.outstanding.count()) == ({"2": ("b", "B")}, 0)


def test_an_id_stays_ambiguous_when_the_old_numbers_come_back(on_csv):
    desk = on_csv(numbered("ab"))
    change(desk, numbered("ba"))
    desk.send({"id": "0", "label": "B"}, {"id": "1", "text": "a", "label": "A"})
    change(desk, numbered("ab"))

    assert exported(desk) == {"0": ("a", "A")}


def test_an_id_that_a_file_uses_twice_is_ambiguous_until_the_file_is_mended(on_csv):
    desk = on_csv("id,text\n1,a\n1,b\n")
    desk.send({"id": "1", "label": "A"})
    assert desk.labels() == {}

    change(desk, "id,text\n1,a\n2,b\n")

    assert (exported(desk), desk.rejected()) == ({"1": ("a", "A")}, [])


def test_the_ids_of_an_added_file_do_not_label_the_pools_texts(on_csv, tmp_path):
    desk = on_csv(numbered("ab"))
    desk.pool.add(write_jsonl(tmp_path / "more.jsonl", [{"id": 0, "text": "z"}]), "more", int)
    desk.pool.step()

    desk.send({"id": "0", "label": "Z"}, {"id": "1", "label": "B"})

    assert exported(desk) == {"1": ("b", "B")}


def test_another_text_column_does_not_double_the_pool(on_csv):
    desk = on_csv("id,text,body\n1,a,x\n")
    desk.files.configure(columns={"text": "body"})
    desk.restart()

    assert desk.ledger.items.pool_size() == 1
    assert "keeps the text that it first came with" in desk.rejected()[0][2]


def test_answers_wait_until_a_changed_pool_file_has_been_read(make_service):
    service = make_service([{"id": n, "text": f"text {n}"} for n in range(30)]).start()
    service.next_event()

    write_jsonl(
        service.folder / "pool.jsonl", [{"id": n, "text": f"text {n - 1}"} for n in range(31)]
    )
    service.send({"id": 5, "label": "four"})

    assert service.export() == {}
    batch = service.next_event()
    service.answer(batch, {item["id"]: "x" for item in batch["items"]})
    assert len(service.export()) == 10
