"""What a file is, and what it asks, is settled for the whole file and beside the pool."""

import json
from pathlib import Path

import pytest

from aldaemon.formats.containers.cells import TOO_LONG_MARK
from aldaemon.tools.reading import can_be_read_in_parts
from tests.cases.conftest import CASES
from tests.formats.helpers import annotations_in, read_options

CHARGED, PARCEL = (
    "I was charged twice for the March box",
    "The parcel has sat at the depot for nine days",
)
FLEW = "Marisel Quorn flew to Veldhaven on Monday."
SURE = "--set files.confirmed=true"


@pytest.fixture
def project(case, tmp_path):
    """On these items, or else on tickets t-1 to t-12, or in a span task sentences s-1 to s-10."""

    def start(task="single-label", options="", items=None):
        pool = "sentences.jsonl" if task == "spans" else "pool.jsonl"
        if items:
            (pool := tmp_path / "own.jsonl").write_text(lines(items))
        return case("f-yes-or-no", f"--pool {pool} --task {task} {options}")

    return start


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(data, work=None, **values):
    result = [{"from_name": name, "type": "any", "value": one} for name, one in values.items()]
    return {"data": data, "annotations": [{"result": result, "completed_by": 1} | (work or {})]}


def chose(*names):
    return {"choices": list(names)}


def prodigy(text, at, **fields):
    marks = {"_input_hash": 1, "_task_hash": 1, "_timestamp": at, "_annotator_id": "set-ana"}
    return {"text": text, "answer": "accept"} | marks | fields


def marked(at, *spans, **fields):
    found = [{"start": start, "end": end, "label": label} for start, end, label in spans]
    return prodigy(FLEW, at, spans=found, _view_id="ner_manual", **fields)


@pytest.mark.parametrize(
    ("kind", "cell", "cause"),
    [
        ("single-label", "NA", "usually means no label"),
        ("single-label", "billing?", "did you mean billing"),
        ("single-label", "[0, 1, 0]", "multi-hot"),
        ("single-label", "[]", "one label"),
        ("multi-label", "[0.1, 0.9, 1e-05]", "scores"),
    ],
)
def test_what_is_no_label_becomes_a_class_only_if_declared(project, kind, cell, cause):
    rows = f'id,label\nt-1,billing\nt-2,billing\nt-3,"{cell}"\n'
    desk = project(kind)
    desk.write("a.csv", rows)
    assert desk.export().keys() == {"t-1", "t-2"} and cause in desk.causes()[0]
    desk = project(kind, f"--set 'labels={json.dumps(['billing', cell])}'")
    desk.write("a.csv", rows)
    assert desk.export()["t-3"] in (cell, [cell])


def test_answers_to_one_text_with_short_replies_are_kept_apart(project):
    desk = project(items=[{"id": name, "text": "In stock?", "reply": name} for name in "YN"])
    desk.write("a.csv", "text,reply,label\nIn stock?,Y,good\nIn stock?,N,bad\n")
    given = {item.id: label for item, _, label in desk.ledger.labels.whole_history()}
    assert given == {"Y": "good", "N": "bad"}
    assert desk.export() == given


class TestTaxonomies:
    def test_a_project_that_has_learnt_leaves_gets_no_second_set_of_classes(self, project):
        desk = project()
        desk.write("old.jsonl", [{"id": "t-5", "label": "Late"}])
        for text, path in ((CHARGED, ["Billing", "Twice"]), (PARCEL, ["Delivery", "Late"])):
            desk.write(f"{path[0]}.jsonl", [task({"text": text}, topic={"taxonomy": [path]})])
        assert "t-2" not in desk.export() and "already has 'Late'" in desk.causes()[0]
        config = desk.project.config
        config.write_text(f'labels = ["Late", "Billing > Twice"]\n{config.read_text()}')
        desk.restart()
        assert (desk.export()["t-2"], desk.causes()) == ("Late", [])

    def test_a_leaf_may_have_the_name_of_a_top_choice(self, project):
        desk = project()
        top = task({"text": CHARGED}, topic={"taxonomy": [["Other"]]})
        leaf = task({"text": PARCEL}, topic={"taxonomy": [["Delivery", "Other"]]})
        desk.write("a.jsonl", [top])
        desk.write("b.jsonl", [top, leaf])
        assert desk.export() == {"t-1": "Other", "t-2": "Delivery > Other"}


class TestWhoseFileItIs:
    def test_a_hash_joins_labels_once_doccano_is_expected(self, project):
        desk = project("multi-label", SURE, items=[{"id": 1, "text": CHARGED}])
        desk.write("a.csv", f"id,text,label\n1,{CHARGED},billing#bug\n")
        assert desk.export() == {"1": ["billing", "bug"]}

    def test_a_typed_label_that_ends_in_a_hash_is_not_doccanos(self, project):
        desk = project("multi-label", items=[{"id": 1, "text": CHARGED}, {"id": 2, "text": PARCEL}])
        desk.write("a.csv", f"id,text,label\n1,{CHARGED},C#\n2,{PARCEL},C#; Java\n")
        assert desk.export() == {"1": ["C#"], "2": ["C#", "Java"]}

    @pytest.mark.parametrize("columns", ["text,label", "id,text,label,Comments"])
    def test_a_list_of_one_label_in_a_cell_is_that_label(self, project, columns):
        desk = project(options=SURE)
        row = {"id": "7", "text": CHARGED, "label": "['billing']", "Comments": "[]"}
        desk.write("a.csv", f"{columns}\n{','.join(map(row.get, columns.split(',')))}\n")
        assert desk.export() == {"t-1": "billing"}

    def test_doccanos_records_are_known_in_a_table_too(self, project):
        desk = project("spans", SURE)
        rows = f"1,{FLEW},\"[[0, 13, 'PER']]\",ana\n2,We asked Odrun for the keys.,[],\n"
        desk.write("a.csv", f"id,text,labels,annotation_approver\n{rows}")
        assert (desk.export(), desk.causes()) == ({"s-1": ["0-13 PER"]}, [])

    def test_a_column_that_looks_like_a_tools_in_one_row_is_still_ours(self, project):
        desk = project()
        rows = [("t-1", CHARGED, "billing", "no"), ("t-2", PARCEL, "delivery", "reject")]
        rows.append(("t-3", "The app closes when I open my basket", "bug", "later"))
        desk.write("a.csv", "id,text,label,answer\n" + "".join(",".join(r) + "\n" for r in rows))
        assert desk.export() == {"t-1": "billing", "t-2": "delivery", "t-3": "bug"}

    def test_a_record_of_another_format_is_refused(self, project):
        desk = project()
        own = [{"id": "t-3", "label": "bug"}, {"id": "t-4", "label": "billing"}]
        desk.write("a.jsonl", [*own, prodigy(CHARGED, 1, label="bug", answer="reject")])
        desk.write("b.jsonl", [prodigy(PARCEL, 1, label="delivery"), {"id": "t-5", "label": "bug"}])
        assert desk.export() == {"t-2": "delivery", "t-3": "bug", "t-4": "billing"}
        assert ["of its own" in cause for cause in desk.causes()] == [True, True]

    def test_the_format_can_be_said_and_corrections_are_still_read(self, project):
        desk = project("multi-label", f"--set files.format=doccano {SURE}")
        desk.write("ana.csv", f"text,label\n{CHARGED},billing#bug\n")
        desk.write("fix.jsonl", [{"id": "t-2", "labels": ["delivery"]}])
        desk.send({"text": "Why did the monthly fee go up", "labels": ["a#b"]})
        assert desk.export() == {"t-1": ["billing", "bug"], "t-2": ["delivery"], "t-10": ["a#b"]}

    @pytest.mark.parametrize("options", ["", SURE])
    @pytest.mark.parametrize("has_ids", [True, False])
    def test_a_table_of_ones_own_with_numbers_as_ids_is_ours(self, project, options, has_ids):
        texts = enumerate([CHARGED, PARCEL], 1)
        desk = project(
            "multi-label",
            options,
            [{"text": t} | {"id": n} if has_ids else {"text": t} for n, t in texts],
        )
        desk.write("a.csv", f"id,text,label\n1,{CHARGED},billing\n2,{PARCEL},\n")
        assert (list(desk.export().values()), desk.causes()) == ([["billing"]], [])

    @pytest.mark.parametrize("options", ["", SURE])
    def test_the_pools_ids_with_other_texts_stay_a_clash(self, project, options):
        desk = project(
            options=options, items=[{"id": n, "text": f"Order {n} was shipped"} for n in range(3)]
        )
        desk.write("a.csv", "id,text,label\n0,Order 70 was returned,return\n")
        desk.write("b.jsonl", [{"id": 1, "text": "Order 71 was returned", "label": ["return"]}])
        assert desk.export() == {}
        assert ["another text" in cause for cause in desk.causes()] == [True, True]

    def test_doccanos_numbers_may_fit_and_its_unopened_rows_come_last(self, project):
        items = [{"id": number, "text": f"Ticket {number}"} for number in range(600)]
        desk = project("multi-label", items=items)
        desk.write("all.jsonl", [one | {"label": ["bug"] * (one["id"] < 590)} for one in items])
        assert desk.export() == {} and "files.confirmed" in desk.causes()[0]

    def test_a_row_added_under_a_doccano_table_does_not_hide_whose_it_is(self, project):
        desk = project("multi-label", SURE)
        desk.write("all.csv", (CASES / "c-csv-hash/all.csv").read_text() + "Total,,\n")
        assert desk.export()["t-7"] == ["billing", "bug"]

    def test_early_doccano_csv_has_a_row_for_each_label_and_user(self, project):
        desk = project("multi-label", f"{SURE} --labels 4,5,6")
        rows = "".join(
            f",9,{label},{CHARGED},{user}\n" for label, user in ("41", "42", "51", "52", "63")
        )
        desk.write("file.csv", "annotation_approver,id,label,text,user\n" + rows)
        assert desk.export() == {"t-1": ["4", "5"]}

    @pytest.mark.parametrize(
        ("path", "in_parts"),
        [
            ("e-hugging-face-numbers/train.jsonl", True),
            ("e-hugging-face-numbers/multi-hot.jsonl", False),
            ("f-two-passes/db-out.jsonl", False),
            ("c-id-clash/all.jsonl", False),
            ("c-csv-hash/all.csv", False),
        ],
    )
    def test_only_our_own_lines_can_be_read_in_parts(self, path, in_parts):
        assert (
            can_be_read_in_parts(Path(path), (CASES / path).read_bytes(), read_options())
            == in_parts
        )

    def test_a_tools_file_waits_until_it_is_finished(self):
        assert annotations_in("a.jsonl", lines([marked(1)]), "spans", settled=False) == ([], [])


class TestLabelStudio:
    @pytest.mark.parametrize("options", ["", "--set columns.text=doc.body"])
    def test_nested_data(self, project, options):
        items = [{"id": "a", "doc.body" if options else "text": CHARGED}]
        desk = project(options=options, items=items)
        data = {"doc": {"body": CHARGED, "author": "Odile"}, "source": "mail"}
        desk.write("a.jsonl", [task(data, topic=chose("billing"))])
        assert (desk.export(), desk.causes()) == ({"a": "billing"}, [])

    def test_a_title_and_an_abstract_are_joined_as_in_the_pool(self, project):
        paper = {"title": "On boxes", "abstract": "They come late."}
        desk = project(items=[{"id": "a"} | paper])
        desk.write("a.jsonl", [task(paper, keep=chose("yes"))])
        assert desk.export() == {"a": "yes"}

    def test_addresses_are_texts_if_the_pools_are(self, project):
        desk = project(items=[{"id": "a", "text": "https://example.com/a"}])
        desk.write(
            "a.jsonl", [task({"text": f"https://example.com/{n}"}, kind=chose(n)) for n in "ab"]
        )
        assert sorted(desk.export().values()) == ["a", "b"]

    def test_spans_of_a_text_at_an_address_are_placed_on_the_pools(self, project):
        desk = project("spans")
        region = {"start": 23, "end": 32, "text": "Veldhaven", "labels": ["LOC"]}
        desk.write("a.jsonl", [task({"text": "s3://texts/1.txt", "item_id": "s-1"}, ner=region)])
        assert desk.export() == {"s-1": ["22-31 LOC"]}

    def test_a_later_review_takes_a_label_back_and_gives_it_again(self, project):
        desk, reviews = project(), []
        for number, accepted in enumerate([None, False, True], 1):
            if accepted is not None:
                reviews.insert(0, {"accepted": accepted, "created_at": f"2024-01-0{number}"})
            work = {"updated_at": "2024-01-01", "reviews": reviews}
            desk.write(f"{number}.jsonl", [task({"text": CHARGED}, work, topic=chose("bug"))])
            assert desk.export() == ({} if accepted is False else {"t-1": "bug"})

    def test_the_pools_columns_in_a_flat_row_are_no_questions(self, project):
        desk = project(items=[{"id": "a", "text": CHARGED, "label": "guess", "stars": 4.0}])
        header = "annotation_id,annotator,created_at,updated_at,id,label,stars,text,topic"
        desk.write("a.csv", f"{header}\n1,1,,,1,guess,4,{CHARGED},billing\n")
        assert (desk.export(), desk.causes()) == ({"a": "billing"}, [])

    def test_an_answer_may_equal_the_data_where_the_table_keeps_both(self, project):
        desk = project(
            options="--set columns.label=label",
            items=[{"id": "a", "text": CHARGED, "label": "bug"}],
        )
        header = "annotation_id,annotator,created_at,updated_at,_data_label,label,text"
        desk.write("a.csv", f"{header}\n1,1,,,bug,bug,{CHARGED}\n")
        assert desk.export() == {"a": "bug"}

    def test_a_record_of_a_refused_entry_is_not_tried_again_alone(self, project):
        desk = project()
        desk.send(
            task({"text": CHARGED}, topic=chose("bug")),
            task({"text": PARCEL}, quality=chose("vague")),
        )
        desk.restart()
        assert desk.export() == {} and len(desk.causes()) == 2


def test_argilla_answers_one_question_in_the_whole_file(project):
    def record(text, **values):
        answers = {name: {"value": value} for name, value in values.items()}
        response = {"status": "submitted", "user_id": "u", "values": answers}
        return {"fields": {"text": text}, "responses": [response]}

    records = [record(CHARGED, topic="billing"), record(PARCEL, note="Hard to say")]
    for options, export in (("", {}), ("--set columns.label=topic", {"t-1": "billing"})):
        desk = project(options=options)
        desk.write("a.jsonl", records)
        assert desk.export() == export


class TestProdigy:
    def test_a_pass_that_is_appended_adds_to_the_first(self, project):
        desk = project("spans")
        desk.write("a.jsonl", [marked(1, (0, 13, "PER"))])
        desk.write("a.jsonl", [marked(2, (22, 31, "LOC")), marked(3, answer="ignore")], "a")
        assert desk.export() == {"s-1": ["0-13 PER", "22-31 LOC"]}

    def test_a_later_pass_corrects_the_labels_that_it_uses(self, project):
        desk = project("spans")
        desk.write(
            "a.jsonl", [marked(9, (0, 13, "PER")), marked(1, (0, 7, "PER"), (22, 31, "LOC"))]
        )
        assert desk.export() == {"s-1": ["0-13 PER", "22-31 LOC"]}

    def test_passes_in_datasets_of_their_own_are_one_persons(self, project):
        desk = project("spans")
        places = marked(2, (22, 31, "LOC"), _annotator_id="places-ana")
        desk.write("a.jsonl", [marked(1, (0, 13, "PER")), places])
        assert desk.export() == {"s-1": ["0-13 PER", "22-31 LOC"]}

    @pytest.mark.parametrize("session", ["set-ana", "places-ana"])
    @pytest.mark.parametrize("places", [[(22, 31, "LOC")], []])
    @pytest.mark.parametrize("order", [1, -1])
    def test_a_pass_in_another_file_is_refused_until_they_are_joined(
        self, project, session, places, order
    ):
        desk = project("spans")
        passes = [marked(1, (0, 13, "PER")), marked(2, *places, _annotator_id=session)][::order]
        desk.write("a.jsonl", passes[:1])
        before = desk.export()
        desk.write("b.jsonl", passes[1:])
        desk.restart()
        assert desk.export() == before and ["one file" in one for one in desk.causes()] == [True]
        (desk.labelled / "b.jsonl").unlink()
        desk.look()
        desk.write("all.jsonl", passes)
        whole = ["0-13 PER", "22-31 LOC"][: 1 + len(places)]
        assert (desk.export(), desk.causes()) == ({"s-1": whole}, [])

    def test_another_file_may_correct_a_pass_or_be_another_persons(self, project):
        desk = project("spans")
        desk.write("a.jsonl", [marked(1, (0, 7, "PER"), (35, 41, "LOC"))])
        desk.write("b.jsonl", [marked(2, (0, 13, "PER"))])
        assert desk.export() == {"s-1": ["0-13 PER"]}
        desk.write("c.jsonl", [marked(3, (22, 31, "LOC"), _annotator_id="set-bo")])
        desk.write("d.jsonl", [marked(4, (22, 31, "LOC")) | {"_view_id": "review"}])
        assert (desk.export(), desk.causes()) == ({"s-1": ["22-31 LOC"]}, [])

    def test_choices_in_another_file_wipe_none(self, project):
        desk = project("multi-label")
        for at, name in enumerate("ab", 1):
            desk.write(f"{name}.jsonl", [prodigy(CHARGED, at, options=[name], accept=[name])])
        assert desk.export() == {"t-1": ["a"]} and "one file" in desk.causes()[0]

    def test_passes_need_not_carry_the_same_fields(self, project):
        desk = project("spans")
        desk.write(
            "a.jsonl", [marked(1, (0, 13, "PER"), id="s-1", note="hm"), marked(2, (22, 31, "LOC"))]
        )
        assert desk.export() == {"s-1": ["0-13 PER", "22-31 LOC"]}

    def test_items_that_share_a_text_keep_their_own_answers(self, project):
        desk = project(items=[{"id": name, "text": CHARGED} for name in "ab"])
        desk.write("a.jsonl", [prodigy(CHARGED, 1, id=name, label="bug") for name in "ab"])
        assert desk.export() == {"a": "bug", "b": "bug"}

    def test_two_peoples_verdicts_make_no_whole(self, project):
        desk = project("multi-label", "--labels billing,bug")
        other = prodigy(CHARGED, 2, label="bug", _annotator_id="set-bo")
        desk.write("a.jsonl", [prodigy(CHARGED, 1, label="billing"), other])
        assert desk.export() == {} and len(desk.causes()) == 2

    def test_choices_among_some_of_the_labels_are_put_together(self, project):
        desk = project("multi-label")
        first, second = ([{"id": name} for name in names] for names in (["a", "b"], ["c"]))
        records = [prodigy(text, 1, options=first, accept=["a"]) for text in (CHARGED, PARCEL)]
        desk.write("a.jsonl", [*records, prodigy(CHARGED, 2, options=second, accept=["c"])])
        assert desk.export() == {"t-1": ["a", "c"]} and "partial" in desk.causes()[0]

    def test_a_no_does_not_undo_a_yes_to_another_label(self, project):
        desk = project(options="--labels billing,delivery,bug")
        no = prodigy(CHARGED, 2, label="bug", answer="reject")
        desk.write("a.jsonl", [prodigy(CHARGED, 1, label="billing"), no])
        assert (desk.export(), desk.causes()) == ({"t-1": "billing"}, [])


class TestQuotedWords:
    @pytest.mark.parametrize(
        ("text", "given", "stored"),
        [
            ("🎉\r\nOdile and Odile", [(13, 18, "Odile")], ["13-18 X"]),
            ("🎉🎉\r\nOdile and Odile", [(15, 20, "Odile")], ["14-19 X"]),
            ("é é Odile and Odile", [(6, 11, "Odile")], ["4-9 X"]),
            # The second shows that the first, which fits as it is, counts UTF-16 units too.
            ("🎉🎉a a Roy", [(4, 5, "a"), (8, 11, "Roy")], ["2-3 X", "6-9 X"]),
            ("To Odile\r\nRoy", [(3, 12, "Odile\\nRoy")], ["3-13 X"]),
            ("Hi, Zoe\u0308 left", [(0, 3, "Zoë")], ["4-8 X"]),
            ("Odile and Odile", [(3, 8, "Odile")], None),
            ("Odile and Roy", [(0, 5, "Anouk")], None),
            ("Hello, Odile and Roy", [(0, 5, "Odile"), (10, 13, None)], None),
        ],
    )
    def test_our_own_spans_with_only_an_id(self, project, text, given, stored):
        desk = project("spans", items=[{"id": "a", "text": text}])
        spans = [{"start": s, "end": e, "label": "X", "text": words} for s, e, words in given]
        desk.send({"id": "a", "spans": spans})
        assert (desk.export().get("a"), len(desk.causes())) == (stored, stored is None)

    def test_an_item_of_tokens(self, project):
        items = [{"id": name, "tokens": ["Odile", "Roy", "left", name]} for name in "abc"]
        desk = project("spans", items=items)
        for name, start, end in (("a", 1, 2), ("b", 6, 9)):
            desk.send(
                {"id": name, "spans": [{"start": start, "end": end, "label": "X", "text": "Roy"}]}
            )
        desk.write("c.csv", "id,spans\nc,X: Roy\n")
        assert desk.export() == {name: ["1-2 X"] for name in "abc"}

    @pytest.mark.parametrize("kind", ["spans", "single-label"])
    def test_a_text_that_a_cell_cannot_hold_gets_a_class_but_no_spans(self, project, kind):
        text = "Ada went to the market. " * 2000
        desk = project(kind, items=[{"id": "a", "text": text}])
        desk.write("a.csv", f"id,text,label\na,{TOO_LONG_MARK}.],none\n")
        assert desk.export() == ({} if kind == "spans" else {"a": "none"})
        if kind == "spans":
            desk.write("b.csv", f"text,spans\n{text[:32_767]},none\n")
            assert ["too long" in cause for cause in desk.causes()] == [True, True]


@pytest.mark.parametrize(
    ("name", "data", "labels", "read"),
    [
        ("a.csv", 'id,labels\na,"[0, 1]"\nb,"[1, 0]"\n', ["x", "y"], [["y"], ["x"]]),
        ("a.csv", 'id,labels\na,"[0, 1]"\nb,"[1, 0]"\n', None, []),
        ("a.csv", "id,labels\na,1.0;0.0;1.0\n", ["x", "y", "z"], [["x", "z"]]),
        ("a.csv", 'id,labels\na,"[0, 1]"\nb,[2]\n', None, [["0", "1"], ["2"]]),
        ("a.jsonl", '{"id": "a", "labels": [1, 0]}', ["0", "1", "2"], [["1", "0"]]),
        ("a.jsonl", '{"id": "a", "labels": [1, 0, 0]}', ["x", "y"], []),
        ("a.csv", "id,cats\na,\"{'x': 1.0, 'y': False}\"\n", None, [["x"]]),
        ("a.jsonl", '{"id": "a", "cats": {"x": 0.93, "y": 0.07}}', None, []),
        ("a.jsonl", '{"id": "a", "cats": {"x": 1}}', ["x", "y"], []),
    ],
)
def test_a_zero_or_a_one_for_each_label(name, data, labels, read):
    annotations, rejections = annotations_in(name, data, "multi-label", labels)
    assert [each.labels for each in annotations] == read
    assert bool(rejections) == (not read)
