"""What every connector promises. It runs on mocks here, and on the real tools in tests/tools."""

import pytest

from aldaemon.connectors import describe, existing_items
from aldaemon.records import Item, Offer, Span
from tests.connectors.desks import INSTRUCTIONS, LABELS
from tests.connectors.driver import offer
from tests.support.waiting import wait_for

EMOJI = "🎉🎉 Zoë Marchetti moved.\r\nThen Lyon, for good."
EMOJI_SPANS = [(3, 16, "PER"), (30, 34, "LOC")]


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
        cards = desk.cards()
        assert [(each.item, each.suggestion) for each in cards] == [
            ("c", suggestion),
            ("a", []),
            ("b", suggestion),
        ]
        assert (driver.link.health.waiting, driver.link.health.unsent) == (3, 0)
        desk.draft(cards[2], answer)
        desk.answer(cards[0], answer)
        driver.expect("c", answer[0] if task == "single-label" else answer)
        assert driver.snapshot("c").annotations[0].text == EMOJI
        assert set(driver.snapshots) == {"c"}  # neither a suggestion nor a draft is an answer

    def test_edits_and_deleted_answers_come_back_also_across_a_restart(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b")])
        first, second = desk.cards()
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
            desk.skip(desk.card("a"))
        else:
            desk.answer(desk.card("a"), [])
        driver.expect("a", "skip")

    def test_nothing_is_sent_twice_after_a_restart(self, new_desk, attach, tmp_path):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b")])
        driver.close()
        for note in (tmp_path / "state").iterdir():
            note.write_text("{damaged")
        driver.start().want([offer("b"), offer("a"), offer("c")])
        assert [card.item for card in desk.cards()] == ["a", "b", "c"]

    def test_a_deleted_card_skips_an_open_item_and_leaves_a_label(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a"), offer("b"), offer("c")])
        answered, open_card, _ = desk.cards()
        desk.answer(answered, ["pos"])
        driver.expect("a", "pos")
        desk.delete(answered)
        desk.delete(open_card)
        driver.expect("b", "skip")
        driver.settle()
        assert driver.answers("a") == ["pos"]
        assert [card.item for card in desk.cards()] == ["c"]

    def test_a_review_is_asked_once_and_outlives_the_first_card(self, new_desk, attach):
        desk = new_desk("single-label")
        driver = attach(desk)
        driver.want([offer("a")])
        desk.answer(desk.card("a"), ["pos"])
        driver.expect("a", "pos")
        review = [offer("a", round=4, purpose="review")]
        driver.want(review)
        desk.delete(desk.cards()[0])
        driver.restart()
        driver.want(review)
        assert driver.answers("a") == ["pos"]
        assert driver.snapshot("a").reviewed is None
        desk.answer(desk.card("a"), ["neg"])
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
        desk.answer(desk.cards()[0], ["neg"])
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
        cards = desk.cards()
        assert [card.suggestion for card in cards[1:]] == [[], [], [], [], ["pos"]]
        assert desk.first_in_line() == "Ticket number 4."
        desk.answer(cards[4], ["pos"])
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
        marked = [[card.text[s:e] for s, e, _ in card.suggestion] for card in desk.cards()]
        assert marked == [["Ada King", "Bath"], ["Tavish"]]

    def test_suggestions_can_be_turned_off(self, new_desk, attach):
        desk = new_desk("single-label")
        attach(desk, suggestions=False).want([offer("a", "pos")])
        assert desk.card("a").suggestion == []

    def test_a_wrong_token_is_named_and_not_shown(self, new_desk, attach):
        driver = attach(new_desk("single-label"), token="0123456789abcdef")
        problem = wait_for(lambda: driver.link.health.problem)
        assert "refused the token" in problem and "0123456789abcdef" not in problem

    def test_a_project_for_another_task_is_refused(self, new_desk, attach):
        desk = new_desk("single-label")
        desk.task = "spans"
        driver = attach(desk)
        driver.link.want([offer("a")], None)
        assert "has no spans question" in wait_for(lambda: driver.link.health.problem)
        assert desk.cards() == []


class KeepsAnnotatorsApart(Contract):
    def test_each_annotator_has_an_answer(self, new_desk, attach):
        desk = new_desk("multi-label")
        driver = attach(desk)
        driver.want([offer("a")])
        desk.answer(desk.card("a"), ["billing"])
        desk.answer(desk.card("a"), ["delivery"], user=1)
        driver.expect("a", ["billing"], ["delivery"])
        assert len({each.annotator for each in driver.snapshot("a").annotations}) == 2


class DoccanoContract(Contract):
    def test_a_project_that_does_not_share_has_an_answer_from_each(self, new_desk, attach):
        desk = new_desk("spans", shared=False)
        driver = attach(desk)
        driver.want([offer("a", EMOJI_SPANS, EMOJI), offer("b", EMOJI_SPANS, EMOJI + "!")])
        first, second = desk.cards()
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
