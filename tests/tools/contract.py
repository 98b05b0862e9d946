"""What every connector promises. It runs on mocks here, and on the real tools in tests/tools."""

import pytest
from structlog.testing import capture_logs

from aldaemon.records import Item, Offer, Span
from aldaemon.tools.connecting import check_pool, describe, existing_items
from aldaemon.tools.protocol import ToolError
from tests.support.service import command
from tests.support.waiting import wait_for
from tests.tools.desks import INSTRUCTIONS, LABELS
from tests.tools.driver import offer

EMOJI = "🎉🎉 Zoë Marchetti moved.\r\nThen Lyon, for good."
EMOJI_SPANS = [(3, 16, "PER"), (30, 34, "LOC")]

TICKETS = [{"id": "a", "text": "Late.", "title": "Box", "shop": "Bath", "salary": 1}]
TREE = """<Text name="shown" value="$body"/><Taxonomy name="tag" toName="shown" {}>
  <Choice value="Billing"><Choice value="Other"/></Choice>
  <Choice value="Delivery"><Choice value="Late" alias="late"/><Choice value="Other"/></Choice>
</Taxonomy>"""
CHOICES = '<Choices name="tag" toName="{}"><Choice value="pos"/><Choice value="neg"/></Choices>'


def check_labels_outlive_their_annotator(desk, connected):
    project = connected(desk)
    project.send("a", "b", "c")
    first, second, third = desk.remote_tasks()
    desk.answer(first, ["pos"], user=1)
    desk.answer(second, ["neg"], user=1)
    desk.answer(second, ["neg"])
    project.until(lambda: project.stored() == 3)
    with capture_logs() as logs:
        desk.remove_second_user()
        desk.take_back(second)
        desk.answer(third, ["pos"])
        project.until(lambda: project.stored() >= 5)
        project.connect(desk)
        project.settle()
    assert (project.labels(), project.stored()) == ({"a": "pos", "b": "neg", "c": "pos"}, 5)
    warnings = [each for each in logs if each["event"] == "tool_annotator_left"]
    assert len(warnings) == (desk.kind != "label-studio")  # which keeps their answers itself


class Contract:
    """A subclass gives the fixture `new_desk`, which makes an empty project for a task."""

    @pytest.mark.parametrize(
        ("task", "suggestion", "answer"),
        [
            ("single-label", ["neutral"], ["pos"]),
            ("multi-label", ["billing"], ["delivery", "app, mobile"]),
            ("spans", EMOJI_SPANS, [(7, 16, "ORG"), (30, 34, "LOC")]),
        ],
    )
    def test_a_batch_goes_out_in_order_and_its_answers_come_back(
        self, new_desk, attach, task, suggestion, answer
    ):
        desk = new_desk(task)
        driver = attach(desk)
        project = describe(driver.settings.connector, driver.root)
        assert (project.task, project.labels) == (task, LABELS[task])
        suggested = suggestion[0] if task == "single-label" else suggestion
        driver.want([offer("c", suggested, EMOJI), offer("a"), offer("b", suggested, EMOJI + "!")])
        remotes = desk.remote_tasks()
        assert [(each.item, each.suggestion) for each in remotes] == [
            ("c", suggestion),
            ("a", []),
            ("b", suggestion),
        ]
        assert (driver.sync.health.waiting, driver.sync.health.unsent) == (3, 0)
        desk.draft(remotes[2], answer)
        desk.answer(remotes[0], answer)
        driver.expect("c", answer[0] if task == "single-label" else answer)
        assert driver.snapshot("c").annotations[0].text == EMOJI
        assert set(driver.snapshots) == {"c"}  # neither a suggestion nor a draft is an answer

    def test_edits_and_deleted_answers_come_back_also_across_a_restart(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b")])
        first, second = desk.remote_tasks()
        desk.answer(first, ["pos"])
        desk.answer(second, ["pos"])
        driver.expect("a", "pos")
        driver.expect("b", "pos")
        desk.edit(first, ["neg"])
        driver.expect("a", "neg")
        desk.take_back(first)
        driver.expect("a")
        driver.close()
        desk.take_back(second)
        driver.start().expect("b")

    def test_a_skip_is_not_the_suggestion_that_it_carries(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a", "pos")])
        if desk.can_skip:
            desk.skip(desk.remote("a"))
        else:
            desk.answer(desk.remote("a"), [])
        driver.expect("a", "skip")

    def test_nothing_is_sent_twice_after_a_restart(self, new_desk, attach, tmp_path):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b")])
        driver.close()
        for note in (tmp_path / "state").iterdir():
            note.write_text("{damaged")
        driver.start().want([offer("b"), offer("a"), offer("c")])
        assert [remote.item for remote in desk.remote_tasks()] == ["a", "b", "c"]

    def test_a_deleted_task_skips_an_open_item_and_leaves_a_label(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b"), offer("c")])
        answered, open_task, _ = desk.remote_tasks()
        desk.answer(answered, ["pos"])
        driver.expect("a", "pos")
        desk.delete(answered)
        desk.delete(open_task)
        driver.expect("b", "skip")
        driver.settle()
        assert driver.answers("a") == ["pos"]
        assert [remote.item for remote in desk.remote_tasks()] == ["c"]

    def test_a_review_is_asked_once_and_outlives_the_first_task(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a")])
        desk.answer(desk.remote("a"), ["pos"])
        driver.expect("a", "pos")
        review = [offer("a", round=4, purpose="review")]
        driver.want(review)
        desk.delete(desk.remote_tasks()[0])
        driver.restart()
        driver.want(review)
        assert driver.answers("a") == ["pos"]
        assert driver.snapshot("a").reviewed is None
        desk.answer(desk.remote("a"), ["neg"])
        driver.expect("a", "neg")
        assert driver.snapshot("a").reviewed == 4

    def test_the_stop_notice_comes_and_goes(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        notice = "Confidence fell 3 times; it's <b>over</b> & done."
        driver.want([], notice)
        shown = desk.instructions()
        assert "Confidence fell 3 times" in shown and shown.endswith(INSTRUCTIONS)
        assert "<b>" not in shown
        driver.restart()
        driver.want([], notice)
        assert desk.instructions() == shown
        driver.restart()
        driver.want([])
        assert desk.instructions() == INSTRUCTIONS

    def test_a_project_that_holds_the_pool_already(self, new_desk, attach):
        desk = new_desk("single-label")
        desk.add([f"Ticket number {n}." for n in range(6)])
        desk.answer(desk.remote_tasks()[0], ["neg"])
        driver = attach(desk)
        pool = list(existing_items(driver.settings.connector, driver.root))
        assert sorted(item.text for item in pool) == [f"Ticket number {n}." for n in range(6)]
        by_text = {item.text: item for item in pool}
        driver.expect(by_text["Ticket number 0."].id, "neg")
        # One offer has the id that `existing_items` gave, and one an id from the user's own pool.
        offers = [Offer(by_text["Ticket number 4."], 1), offer("mine", "pos", "Ticket number 5.")]
        driver.want(offers)
        driver.restart()
        driver.want(offers)
        remotes = desk.remote_tasks()
        assert [remote.suggestion for remote in remotes[1:]] == [[], [], [], [], ["pos"]]
        assert desk.first_in_line() == "Ticket number 4."
        desk.answer(remotes[4], ["pos"])
        assert desk.first_in_line() == "Ticket number 5."
        driver.expect(offers[0].item.id, "pos")

    def test_span_suggestions_follow_tokens_and_outer_space(self, new_desk, attach):
        desk = new_desk("spans")
        driver = attach(desk)
        tokens = Item("t", tokens=["🎉", "Ada", "King", "went", "to", "Bath", "today"])
        spans = (Span(1, 3, "PER"), Span(5, 6, "LOC"), Span(6, 7, "DATE"))
        driver.want(
            [Offer(tokens, 1, spans, 0.5), offer("s", [(9, 15, "PER")], " We met  Tavish.")]
        )
        marked = [
            [remote.text[s:e] for s, e, _ in remote.suggestion] for remote in desk.remote_tasks()
        ]
        assert marked == [["Ada King", "Bath"], ["Tavish"]]

    def test_suggestions_can_be_turned_off(self, new_desk, attach):
        desk = new_desk("single-label")
        attach(desk, suggestions=False).want([offer("a", "pos")])
        assert desk.remote("a").suggestion == []

    def test_a_wrong_token_is_named_and_not_shown(self, new_desk, attach):
        driver = attach(new_desk("single-label"), token="0123456789abcdef")
        problem = wait_for(lambda: driver.sync.health.problem)
        assert "refused the token" in problem and "0123456789abcdef" not in problem

    def test_a_project_for_another_task_is_refused(self, new_desk, attach):
        desk = new_desk("single-label")
        desk.task = "spans"
        driver = attach(desk)
        driver.sync.want([offer("a")], None)
        assert "has no spans question" in wait_for(lambda: driver.sync.health.problem)
        assert desk.remote_tasks() == []

    def test_only_the_named_columns_go_out(self, new_desk, connected):
        desk = new_desk("single-label")
        connected(desk, TICKETS, columns={"show": ["shop"]}).send("a")
        assert desk.sent_fields() == [{"item_id": "a", "body": "Late.", "shop": "Bath"}]

    def test_another_projects_item_with_the_same_id_is_another_item(self, new_desk, connected):
        desk = new_desk("single-label")
        ours, theirs = connected(desk), connected(desk, [{"id": "a", "text": "Quite another."}])
        theirs.send("a")
        ours.settle()
        ours.send("a")
        other, own = desk.remote_tasks()
        desk.answer(own, ["pos"])
        desk.answer(other, ["neg"])
        ours.expect(a="pos")
        theirs.expect(a="neg")

    def test_a_new_project_in_the_tool_takes_nothing_back(self, new_desk, connected):
        old, new = new_desk("single-label"), new_desk("single-label")
        project = connected(old)
        project.send("a")
        remote = old.remote("a")
        old.answer(remote, ["pos"])
        project.expect(a="pos")
        project.connect(new)
        project.send("a", purpose="review", suggestion="neg" if new.can_skip else None)
        if new.can_skip:
            new.skip(new.remote("a"))
        else:
            new.answer(new.remote("a"), [])
        project.until(lambda: project.stored() >= 2)
        assert project.labels() == {"a": "pos"}
        project.connect(old)
        project.settle()
        assert project.stored() == 2
        old.take_back(remote)
        project.expect()


class KeepsAnnotatorsApart(Contract):
    def test_a_member_who_leaves(self, new_desk, connected):
        check_labels_outlive_their_annotator(new_desk("single-label"), connected)

    def test_a_second_displayed_field(self, new_desk, connected):
        desk = new_desk("single-label", beside=True)
        project = connected(desk, TICKETS)
        check_pool(project.intake.settings, project.intake.project.root)
        project.send("a")
        assert desk.sent_fields() == [{"item_id": "a", "body": "Late.", "title": "Box"}]
        desk.answer(desk.remote("a"), ["neg"])
        project.expect(a="neg")

    def test_a_displayed_field_that_the_pool_lacks(self, new_desk, connected):
        desk = new_desk("single-label", beside=True)
        project = connected(desk)
        with pytest.raises(ToolError, match=r"\['title'\], which pool.jsonl lacks: take the field"):
            check_pool(project.intake.settings, project.intake.project.root)
        project.send("a")
        assert "['title']" in project.problem()
        assert desk.remote_tasks() == []

    def test_tasks_whose_answers_depend_on_the_second_field(self, new_desk, connected):
        desk = new_desk("single-label", beside=True)
        for title, answer in (("Yes, it is.", "pos"), ("No idea.", "neg")):
            desk.add(["Text of a."], title=title)
            desk.answer(desk.remote_tasks()[-1], [answer])
        project = connected(desk)
        ((_, _, cause),) = project.until(project.rejected)
        assert "several tasks have the text" in cause
        assert project.labels() == {}

    @pytest.mark.parametrize("task", ["single-label", "multi-label"])
    def test_an_answer_to_a_second_question_alone_is_a_skip(self, new_desk, connected, task):
        desk = new_desk(task, second_question=True)
        project = connected(desk, labels=LABELS[task])
        project.send("a")
        desk.answer_only_the_second_question(desk.remote("a"))
        project.until(project.stored)
        assert (project.labels(), project.intake.ledger.labels.skipped_count()) == ({}, 1)

    def test_each_annotator_has_an_answer(self, new_desk, attach):
        desk = new_desk("multi-label")
        driver = attach(desk)
        driver.want([offer("a")])
        desk.answer(desk.remote("a"), ["billing"])
        desk.answer(desk.remote("a"), ["delivery"], user=1)
        driver.expect("a", ["billing"], ["delivery"])
        assert len({each.annotator for each in driver.snapshot("a").annotations}) == 2


class LabelStudioContract(KeepsAnnotatorsApart):
    def test_nested_keys(self, new_desk, connected):
        shown = '<Header value="From $doc.shop"/><Text name="shown" value="$doc.body"/>'
        page = shown + '<Text name="head" value="$doc.title"/>' + CHOICES.format("shown")
        desk = new_desk("single-label", page=page)
        desk.add_tasks([{"doc": {"body": "Old.", "title": "First"}}])
        items = [
            {"id": "a", "text": "Late.", "doc": {"title": "Box", "shop": "Bath", "salary": 1}},
            {"id": "b", "text": "Lost.", "doc.title": "Bag"},
            {"id": "c", "text": "Old."},
        ]
        project = connected(desk, items)
        project.send("a", "b", "c")
        assert desk.sent_fields()[1:] == [
            {"item_id": "a", "doc": {"body": "Late.", "title": "Box", "shop": "Bath"}},
            {"item_id": "b", "doc": {"body": "Lost.", "title": "Bag"}},
        ]
        for task, answer in zip(desk.tasks(), ["neg", "pos", "neg"], strict=True):
            desk.submit(task["id"], "tag", "choices", [answer])
        project.expect(a="pos", b="neg", c="neg")
        old, *_ = existing_items(project.intake.settings.connector, project.intake.project.root)
        assert (old.text, old.extra["doc"]) == ("Old.", {"title": "First"})

    def test_a_taxonomy(self, new_desk, connected):
        desk = new_desk("single-label", page=TREE.format('maxUsages="1" leafsOnly="true"'))
        project = connected(desk)
        described = describe(project.intake.settings.connector, project.intake.project.root)
        assert described.task == "single-label"
        assert described.labels == ["Billing > Other", "Delivery > late", "Delivery > Other"]
        project.send("a", "b", suggestion="Delivery > late", confidence=0.5)
        first, second = desk.tasks()
        assert first["predictions"][0]["result"][0]["value"] == {"taxonomy": [["Delivery", "late"]]}
        desk.submit(first["id"], "tag", "taxonomy", [["Billing", "Other"]])
        desk.submit(second["id"], "tag", "taxonomy", [["Delivery", "Other"]])
        project.expect(a="Billing > Other", b="Delivery > Other")

    def test_nested_choices_whose_leaves_are_the_declared_labels(self, new_desk, connected):
        page = TREE.format('allowNested="true"').replace("Taxonomy", "Choices")
        desk = new_desk("single-label", page=page)
        project = connected(desk, labels=["Billing", "Other", "Delivery", "late"])
        project.send("a")
        desk.submit(desk.remote("a").key, "tag", "choices", [["Delivery", "late"]])
        project.expect(a="late")
        assert project.inbox.sync.health.problem is None

    @pytest.mark.parametrize(
        ("shown", "targets", "way_out"),
        [
            ('<Text name="a" value="Review: $body"/>', "a", "one field alone"),
            ('<Text name="a" value="$title: $body"/>', "a", "one field alone"),
            ('<Text name="a" value="$body" valueType="url"/>', "a", "the texts themselves"),
            ('<Text name="a" value="$q"/><Text name="b" value="$r"/>', "a,b", "columns.text"),
        ],
    )
    def test_a_page_that_cannot_work_is_refused(
        self, new_desk, connected, monkeypatch, tmp_path, shown, targets, way_out
    ):
        desk = new_desk("single-label", page=shown + CHOICES.format(targets))
        monkeypatch.setenv("ALDAEMON_TOOL_TOKEN", desk.token)
        options = ["--tool", desk.kind, "--url", desk.url, "--project", desk.project]
        refused = command("init", tmp_path / "new", *options)
        assert refused.exit_code and way_out in refused.stderr
        assert way_out in connected(desk).problem()

    def test_a_label_that_is_renamed_in_all_answers(self, new_desk, connected):
        desk = new_desk("single-label")
        free, strict = connected(desk), connected(desk, labels=LABELS["single-label"])
        free.send("a")
        desk.answer(desk.remote("a"), ["pos"])
        free.expect(a="pos")
        strict.expect(a="pos")
        desk.rename("pos", "good")
        desk.show(desk.page(["pos", "good", "neg", "neutral"]))
        free.expect(a="good")
        assert "offers ['good']" in strict.problem()
        strict.until(strict.rejected)
        assert strict.labels() == {"a": "pos"}

    def test_tasks_that_share_an_item_id_of_their_own(self, new_desk, connected):
        desk = new_desk("single-label")
        desk.add(["Text of a.", "Text of b."], item_id="SKU-1")
        first, second = desk.remote_tasks()
        desk.answer(first, ["pos"])
        desk.answer(second, ["neg"])
        project = connected(desk)
        project.expect(a="pos", b="neg")
        desk.take_back(second)
        project.expect(a="pos")
        connector = project.intake.settings.connector
        pool = list(existing_items(connector, project.intake.project.root))
        assert [item.text for item in pool] == ["Text of a.", "Text of b."]
        assert len({item.id for item in pool}) == 2


class ArgillaContract(KeepsAnnotatorsApart):
    def test_with_an_admins_key_a_deleted_answer_is_retracted(self, new_desk, connected):
        desk = new_desk("single-label")
        project = connected(desk)
        project.connect(desk, token=desk.make_second_user_an_admin())
        project.send("a")
        remote = desk.remote("a")
        desk.answer(remote, ["pos"], user=1)
        project.expect(a="pos")
        desk.take_back(remote)
        project.expect()


class DoccanoContract(Contract):
    def test_a_member_who_leaves(self, new_desk, connected):
        check_labels_outlive_their_annotator(new_desk("single-label", shared=False), connected)

    def test_edits_of_shared_labels_are_found_after_a_member_has_left(self, new_desk, connected):
        desk = new_desk("single-label")
        project = connected(desk)
        project.send("a", "b")
        desk.answer(desk.remote("a"), ["pos"], user=1)
        desk.remove_second_user()
        desk.answer(desk.remote("b"), ["pos"])
        project.expect(a="pos", b="pos")
        project.settle()
        desk.edit(desk.remote("b"), ["neg"])
        project.expect(a="pos", b="neg")

    @pytest.mark.parametrize("is_running", [True, False])
    def test_shared_labels_outlive_a_deleted_account(self, new_desk, connected, is_running):
        desk = new_desk("multi-label")
        project = connected(desk)
        project.send("a", "b", "c")
        theirs, approved, ours = desk.remote_tasks()
        desk.answer(theirs, ["billing"], user=1)
        desk.draft(approved, ["delivery"], user=1)
        desk.confirm(approved)
        desk.answer(ours, ["billing"])
        project.expect(a=("billing",), b=("delivery",), c=("billing",))
        if not is_running:
            project.close()

        desk.server.delete_second_account()
        desk.take_back(ours)
        if not is_running:
            project.connect(desk)
        project.settle()
        project.connect(desk)
        project.settle()
        assert (project.labels(), project.stored()) == ({"a": ("billing",), "b": ("delivery",)}, 4)

        desk.answer(theirs, ["delivery"])
        desk.take_back(approved)
        project.expect(a=("delivery",))

    def test_an_imported_id_column_moves_no_label(self, new_desk, connected):
        desk = new_desk("single-label", shared=False)
        desk.add(["Text of c."])
        desk.add(["Text of a."], id=desk.remote_tasks()[0].key)
        desk.add(["Text of b."], id="T-7", data="2024")
        desk.answer(desk.remote_tasks()[1], ["pos"])
        desk.answer(desk.remote_tasks()[2], ["neg"], user=1)
        connected(desk).expect(a="pos", b="neg")

    def test_a_shown_column_named_like_one_of_doccanos(self, new_desk, connected):
        desk = new_desk("single-label", shared=False)
        items = [{"id": "a", "text": "Late.", "data": "2024"}]
        project = connected(desk, items, columns={"show": ["data", "text"]})
        project.send("a")
        desk.answer(desk.remote("a"), ["neg"])
        project.expect(a="neg")

    def test_annotators_see_the_batch(self, new_desk, connected):
        desk = new_desk("single-label")
        desk.add(["Text of a."])
        project = connected(desk)
        project.send("a", "b")
        project.connect(desk)
        project.send("a", "b", "c")
        texts = sorted(example["text"] for example in desk.examples(user=1))
        assert texts == ["Text of a.", "Text of b.", "Text of c."]

    def test_a_project_that_does_not_share_has_an_answer_from_each(self, new_desk, attach):
        desk = new_desk("spans", shared=False)
        driver = attach(desk)
        driver.want([offer("a", EMOJI_SPANS, EMOJI), offer("b", EMOJI_SPANS, EMOJI + "!")])
        first, second = desk.remote_tasks()
        assert first.suggestion == []
        desk.draft(second, EMOJI_SPANS, user=1)
        desk.answer(first, EMOJI_SPANS)
        desk.answer(first, [], user=1)
        driver.expect("a", EMOJI_SPANS, [])
        names = {each.annotator for each in driver.snapshot("a").annotations}
        assert names == {"doccano:admin", "doccano:second"}
        desk.take_back(first, user=1)
        driver.expect("a", EMOJI_SPANS)
        assert driver.answers("b") is None
